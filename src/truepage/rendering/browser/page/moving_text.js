// Follows text that is on its way somewhere: a number that counts to its value, or words that are typed or fade in.
// A clock, or a figure that goes up and down, is going nowhere.

// A count that goes on for longer than this is a ticker.
const LONGEST_COUNT = 30000;
const COUNT_LIMIT = 12000;
// A person may well see the page as it is after this long, whatever else it has done by then.
const STEADY_LIMIT = 5500;
const FRAME = 1000 / 60;
const MOST_STEPS = LONGEST_COUNT / FRAME;
const FADE_LIMIT = 5500;
const PHRASES_LIMIT = 7000;
const LONGEST_MOVING_TEXT = 300;
const MOST_RECORDS = 100;
const MOST_FADES = 20;
const LEAST_STEPS = 3;
const LONGEST_KEYSTROKE = 4;
const SLOWEST_STEP = 400;
const CURSOR = /[\s|_▌▍█]+$/;
const A_TIME = /\d:\d\d/;

const timesWritten = new SafeWeakMap();
const movingTexts = new SafeMap();
const opacities = new SafeWeakMap();
let fadesBegan = Infinity;
let fadedAt = -Infinity;
let loopsAsk = false;
let mayHurry = true;
let beforeHurry = null;

function noteWrites(records) {
  try {
    const written = new Set();
    for (const { target } of records.slice(-MOST_RECORDS)) {
      written.add(target.nodeType === Node.ELEMENT_NODE ? target : target.parentElement);
    }
    written.delete(null);
    for (const element of written) {
      timesWritten.set(element, (timesWritten.get(element) ?? 0) + 1);
      // Most elements are written to once, and their text is never read.
      if (timesWritten.get(element) >= (revealing ? 1 : 2)) follow(element);
    }
  } catch {}
}

// A last group of other than three digits is a fraction, in any locale.
function numberIn(text) {
  if (!/\d/.test(text) || A_TIME.test(text)) return NaN;
  const [, whole, fraction = '0'] = /^(.*?)(?:[.,](\d{1,2}|\d{4,}))?\D*$/s.exec(text);
  return Number(`${whole.replace(/\D/g, '')}.${fraction}`);
}

const unitOf = text => text.replace(/[\d\s.,']/g, '');

function follow(element) {
  const written = element.textContent.trim();
  if (written.length > LONGEST_MOVING_TEXT) {
    timesWritten.set(element, -Infinity);
    return void movingTexts.delete(element);
  }
  const [state, text, time] = [movingTexts.get(element), written.replace(CURSOR, ''), now()];
  if (!state) {
    const counts = { writes: 0, counted: 0, turns: 0, typed: 0, gap: 0, phrases: [] };
    const times = { began: time, at: time, hurriedAtFirst: hurried, hurried };
    return void movingTexts.set(element, { ...counts, ...times, text, first: numberIn(text) });
  }
  if (text !== state.text) (unitOf(text) === unitOf(state.text) ? noteCounting : noteTyping)(state, text);
  const gap = time - state.at + hurried - state.hurried;
  Object.assign(state, { text, gap, at: time, hurried, writes: state.writes + 1 });
}

function noteCounting(state, text) {
  const step = numberIn(text) - numberIn(state.text);
  const direction = Math.sign(step);
  if (!direction) return;
  // A count that goes by the clock leaps when a frame is late. One that goes by frames needs them all.
  const keepsStep = !state.step || (framesRun === state.frame + 1 && step / state.step < 4);
  Object.assign(state, { step, frame: framesRun, inStep: keepsStep ? (state.inStep ?? 0) + 1 : 0 });
  state.direction ??= direction;
  state[direction === state.direction ? 'counted' : 'turns']++;
}

function noteTyping(state, text) {
  const grows = text.startsWith(state.text) && text.length - state.text.length <= LONGEST_KEYSTROKE;
  if (grows) state.typed++;
  else if (state.grows && state.typed >= LEAST_STEPS) {
    state.loops ||= state.phrases.includes(state.text);
    state.phrases.push(state.text);
  }
  state.grows = grows;
}

const paceOf = state => (state.at - state.began) / state.writes;
const isTyped = state => state.typed >= LEAST_STEPS - 1 && paceOf(state) < 2 * SLOWEST_STEP;

function isCounter(state) {
  const number = numberIn(state.text);
  // A timestamp or a running total hardly changes, for its size.
  const goesFar = !(Math.abs(number - state.first) < number / 1000);
  return state.counted >= LEAST_STEPS && state.turns <= 1 && goesFar && paceOf(state) < SLOWEST_STEP;
}

const ageOf = (state, time) => time - state.began + hurried - state.hurriedAtFirst;

// Real time says little by itself, since a busy machine may have given the page none of it.
function isTicker(state) {
  const age = now() - state.began;
  if (!mayHurry) return age > STEADY_LIMIT;
  if (loopsAsk) return age > COUNT_LIMIT || ageOf(state, now()) > LONGEST_COUNT;
  if (state.inStep > 0.9 * state.counted) return state.counted > MOST_STEPS;
  const isTooQuickToHurry = age > COUNT_LIMIT && state.writes > MOST_STEPS;
  return isTooQuickToHurry || hurried - state.hurriedAtFirst > LONGEST_COUNT - REPEAT_LIMIT;
}

// What loses one each second is a countdown, whose end a visitor may never see.
function isCountdown(state) {
  const seconds = (state.at - state.began + state.hurried - state.hurriedAtFirst) / 1000;
  return Math.abs((state.first - numberIn(state.text)) / seconds - 1) < 0.2;
}

// Returns how long the numbers that are still counting must rest to have ended, or 0 if there are none.
function countsRest() {
  let longest = 0;
  movingTexts.forEach((state, element) => {
    if (!dom.isConnected(element) || !isCounter(state) || isCountdown(state) || isTicker(state)) return;
    const enough = min(TIMER_LIMIT, max(SLOWEST_STEP, 4 * state.gap));
    if (lullBegan - state.at + hurried - state.hurried < enough) longest = max(longest, enough);
  });
  return longest && unawaitedWork().nextRepeat < TIMER_LIMIT ? longest : 0;
}

// Returns all of the page but its figures, which tickers, clocks and moving things change.
function outline() {
  try {
    const trees = [document.documentElement, ...shadowRoots.values()];
    return trees.map(tree => tree.innerHTML.replace(/[\d\s.,-]+/g, '')).join();
  } catch {}
}

// Other loops run ahead along with a count, and may sign the visitor out or end an offer. That is too much to pay for a
// count that has turned out to be a ticker or a countdown, or was swept away.
function wentTooFar() {
  if (!beforeHurry || countsRest()) return false;
  const { counts, look, path } = beforeHurry;
  beforeHurry = null;
  let inVain = false;
  counts.forEach((state, element) => {
    const ranOut = state.direction < 0 && !(numberIn(state.text) > 0);
    const ranFar = hurried - state.hurriedAtFirst > STEADY_LIMIT - REPEAT_LIMIT;
    inVain ||= ranFar && (ranOut || isTicker(state) || !dom.isConnected(element));
  });
  return path !== location.pathname || (inVain && !!look && look !== outline());
}

function noteBeforeHurry() {
  const counts = new SafeMap();
  movingTexts.forEach((state, element) => dom.isConnected(element) && isCounter(state) && counts.set(element, state));
  // On a page with no content yet, the count shows how far the loading has come.
  beforeHurry = { counts, look: lacking(true) !== 'everything' && outline(), path: location.pathname };
}

// Only running a count to its end tells it from a ticker. A loop that makes requests must keep its pace, though.
async function finishCounts() {
  if (!mayHurry || loopsAsk) return then(sleep(ROUND), () => idle(false, skipAnimations));
  if (!beforeHurry) noteBeforeHurry();
  const before = requestsMade;
  const slowAt = now() + COUNT_LIMIT / 3;
  for (let rest; !loopsAsk && (rest = countsRest());) {
    // Where frames take long to make, the clock has to get there with fewer.
    await hurry(rest, now() < slowAt ? FRAME : FRAME_LIMIT);
    loopsAsk = requestsMade > before;
  }
}

function isBeingTyped(state) {
  const mayGoOn = now() - state.began < PHRASES_LIMIT || !state.phrases.length;
  return !isCounter(state) && isTyped(state) && !state.loops && mayGoOn && lullBegan - state.at < TIMER_LIMIT;
}

// A script fades text in by raising its inline opacity. What has ever faded out is pulsing.
function noteFades(records) {
  try {
    for (const { target, attributeName } of records.slice(-MOST_FADES)) {
      if (attributeName !== 'style' || !target.style.opacity) continue;
      const [before, opacity] = [opacities.get(target) ?? 1, Number(target.style.opacity)];
      opacities.set(target, opacity < before && opacities.has(target) ? Infinity : before > 1 ? before : opacity);
      if (opacity > before && opacity < 1 && target.textContent.trim()) fadesBegan = min(fadesBegan, (fadedAt = now()));
    }
  } catch {}
}

// Text can only move on if a timer or a frame is still to come.
function textIsMoving() {
  let found = lullBegan < min(fadedAt + SLOWEST_STEP, fadesBegan + FADE_LIMIT);
  movingTexts.forEach((state, element) => (found ||= dom.isConnected(element) && isBeingTyped(state)));
  return found && unawaitedWork().nextRepeat < TIMER_LIMIT;
}

// A counter may go back to zero once it is scrolled out of view.
function noteFinalCounts() {
  movingTexts.forEach((state, element) => {
    if (isCounter(state) && isInFlow(element)) state.final ??= state.text;
  });
}

function wholeText(state) {
  if (state.final) return state.direction > 0 && numberIn(state.text) <= state.first && state.final;
  const mayGoOn = busyUntil() || unawaitedWork().nextRepeat < Infinity;
  if (!state.phrases.length || !isTyped(state) || !mayGoOn) return null;
  if (state.grows) return state.loops || lullBegan - state.at < SLOWEST_STEP ? state.phrases[0] : state.text;
  // Any other text has replaced what was typed, and stands.
  return state.phrases.some(phrase => phrase.startsWith(state.text)) && state.phrases[0];
}

// The page's script goes on writing to the element that is taken out.
function keepWholeTexts() {
  movingTexts.forEach((state, element) => {
    const whole = wholeText(state);
    if (whole) element.replaceWith(Object.assign(element.cloneNode(), { textContent: whole }));
  });
}
