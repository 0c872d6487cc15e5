// Goes back to what a quick scroll has left unshown, and keeps visible what the page hides again afterwards.
//
// A throttled scroll handler misses most of a quick scroll. Only the places that still lack something are visited, so a
// page that has it all pays nothing.

const VISITS_LIMIT = 6000;
const FRAMES_A_VISIT = 25;
const FRUITLESS_VISITS = 2;
const LAZY_SOURCES = ['data-src', 'data-srcset', 'data-original', 'data-lazy', 'data-lazy-src', 'data-echo', 'data-bg'];
const MAY_BE_LAZY = `[${LAZY_SOURCES.join('], [')}], img:not([src], [srcset]),
  [class*=lazy i]:is([class*=placeholder i], [class*=wrapper i])`;
const EFFECTS = ['transform', 'filter', 'clip-path'];

// Each section that was invisible before a scroll, with how it looked when it appeared. That is null until it has.
const fadedSections = new SafeMap();
const visited = new SafeSet();

// Menus, tooltips and "back to top" buttons are also invisible at first, but they float.
function isInFlow(element) {
  if (getComputedStyle(element).position === 'absolute') return false;
  for (let at = element; at; at = at.parentElement) {
    const { position } = getComputedStyle(at);
    if (position === 'sticky' || (position === 'fixed' && shareOfScreen(at) < 0.5)) return false;
  }
  return true;
}

function isFaded(element) {
  const { opacity, visibility } = getComputedStyle(element);
  return opacity === '0' || (visibility === 'hidden' && getComputedStyle(element.parentElement).visibility !== 'hidden');
}

function noteFadedSections() {
  try {
    let floating;
    for (const element of document.body.querySelectorAll('*')) {
      if (element.checkVisibility(TRULY_SEEN) || floating?.contains(element)) continue;
      if (!element.checkVisibility() || !isFaded(element) || fadedSections.has(element)) continue;
      const { height, bottom } = element.getBoundingClientRect();
      if (!isInFlow(element) || element.closest('[aria-hidden=true], [inert]')) floating = element;
      else if (height && bottom > innerHeight / 2 && !element.matches('input')) fadedSections.set(element, null);
    }
  } catch {}
}

function lacksItsSource(element) {
  if (!element.matches(MAY_BE_LAZY)) return false;
  const wanted = LAZY_SOURCES.map(name => element.getAttribute(name)).find(Boolean);
  const has = ['src', 'srcset', 'style'].map(name => element.getAttribute(name) ?? '').join(' ');
  return wanted ? !has.includes(wanted) : !element.querySelector('[src]') && element.textContent.length < A_FEW_WORDS;
}

function lookOf(element) {
  const style = getComputedStyle(element);
  return Object.fromEntries(['opacity', ...EFFECTS].map(name => [name, style.getPropertyValue(name)]));
}

function hasAppeared(element) {
  if (!element.isConnected) return true;
  if (fadedSections.get(element) === null && !isFaded(element)) fadedSections.set(element, lookOf(element));
  const counter = movingTexts.get(element);
  if (counter && !counter.final && numberIn(counter.text) === 0) return false;
  return fadedSections.get(element) !== null && !lacksItsSource(element);
}

// Returns them in the order of the page. What lies off to one side, as in a carousel, is not scrolled to.
function unshown() {
  const written = [...movingTexts].filter(([, state]) => state.began > scrolledAt).map(([element]) => element);
  const all = new Set([...fadedSections.keys(), ...document.querySelectorAll(MAY_BE_LAZY), ...written]);
  return [...all]
    .filter(element => !hasAppeared(element) && !visited.has(element) && element.checkVisibility())
    .map(element => ({ element, box: element.getBoundingClientRect() }))
    .filter(({ box }) => box.left < innerWidth && box.right >= 0)
    .sort((one, other) => one.box.top - other.box.top)
    .map(({ element }) => element);
}

function isWithin(element, from, to) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom >= from * innerHeight && top <= to * innerHeight;
}

// Stays while the page's own short timers run. Frames are counted, since a busy machine draws them late.
async function visit(first, waiting) {
  first.scrollIntoView({ block: 'center', behavior: 'instant' });
  const here = waiting.filter(element => element === first || isWithin(element, 0.25, 0.75));
  // A counter starts again when it comes back into view.
  const counters = here.filter(element => movingTexts.delete(element));
  // A handler may only note the scroll, and leave the work to an interval.
  unawaitedTimers.forEach(({ every }) => every <= SHORT_TIMER && (shortWorkEnds = max(shortWorkEnds, now() + every)));
  for (let frames = 0, since = 0; frames < FRAMES_A_VISIT && shortWorkEnds >= since; frames++) {
    since = now();
    await nextFrame();
    await queuesEmpty();
    skipAnimations();
    if (here.every(hasAppeared) && !counters.length) break;
  }
  if (counters.length) await settled(true);
  while (counters.length && countsRest()) await finishCounts();
  noteFinalCounts();
  for (const element of here) visited.add(element);
  return here;
}

async function visitUnshown() {
  const [limit, visits] = [now() + VISITS_LIMIT, []];
  try {
    noteFinalCounts();
    for (let waiting = unshown(); waiting.length && now() < limit;) {
      const fruitful = visits.filter(here => here.some(hasAppeared)).length;
      if (visits.length - fruitful >= FRUITLESS_VISITS + fruitful) break;
      visits.push(await visit(waiting[0], waiting));
      waiting = waiting.filter(element => !hasAppeared(element) && !visited.has(element));
    }
  } catch {}
}

// Slides and steps take turns in one place.
function hasGivenWay(element) {
  const box = element.getBoundingClientRect();
  const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
  return [...element.parentElement.children].some(other => {
    if (other === element || other.localName !== element.localName || isFaded(other)) return false;
    const { left, right, top, bottom } = other.getBoundingClientRect();
    return left < x && x < right && top < y && y < bottom;
  });
}

function keepSectionsShown() {
  const hiddenAgain = [...fadedSections].filter(([element, seen]) => {
    if (!seen || !element.isConnected) return false;
    // A section that is fading out has yet to reach the hidden state that the copy would start in.
    for (const animation of element.getAnimations()) if (animation.transitionProperty) animation.finish();
    return (isFaded(element) || Number(element.style.opacity || 1) < 1) && !hasGivenWay(element);
  });
  for (const [element, seen] of hiddenAgain) {
    const look = lookOf(element);
    // An effect that never changed is part of the layout. One that was seen half way was on its way to none.
    const effects = EFFECTS.filter(name => look[name] !== seen[name]);
    const shown = effects.map(name => [name, seen.opacity === '1' ? seen[name] : 'none']);
    for (const [name, value] of [['opacity', '1'], ['visibility', 'visible'], ...shown]) {
      element.style.setProperty(name, value, 'important');
    }
  }
}

// What a script's animation holds in place is in no attribute or sheet.
function keepScriptAnimations() {
  for (const animation of [document, ...shadowRoots.values()].flatMap(tree => tree.getAnimations())) {
    const { fill, endTime } = animation.effect.getComputedTiming();
    if (animation.constructor !== Animation || !['forwards', 'both'].includes(fill) || !(endTime < Infinity)) continue;
    try {
      if (animation.playState === 'running') animation.finish();
      animation.commitStyles();
    } catch {}
  }
}
