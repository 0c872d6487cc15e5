// Watches timers, animation frames and idle callbacks. One that repeats is waited for only for a while.
//
// Work repeats when it is asked for again from the same stack or with the same callback. Unlike the nesting of
// timers, that also tells a poll which goes through promises from a chain of different steps.

const ROUND = 50;
const FREE_ROUNDS = 3;
const SHORT_TIMER = 500;
const SLOW_TIMER = 1000;
const IDLE_LIMIT = 500;
const BACK_OFF = 1.3;

const seriesByStack = new SafeMap();
const seriesByCallback = new SafeWeakMap();
const longestByStack = new SafeMap();
const unawaitedTimers = new SafeMap();
let frameAskedAt = -Infinity;
let shortWorkEnds = 0;

function stack() {
  try {
    return `${new Error().stack}`;
  } catch {
    return '';
  }
}

function seriesOf(callback, time) {
  const callable = typeof callback === 'function';
  let series = callable && seriesByCallback.get(callback);
  if (!series) {
    const place = stack();
    series = seriesByStack.get(place) ?? { began: time, roundBegan: time, rounds: 1, delay: 0, waited: 0 };
    seriesByStack.set(place, series);
    if (callable) seriesByCallback.set(callback, series);
  }
  return series;
}

function isAwaited(callback, delay) {
  const time = now();
  const series = seriesOf(callback, time);
  if (time - series.roundBegan > ROUND) {
    series.waited += min(series.delay, time - series.roundBegan);
    series.roundBegan = time;
    series.rounds++;
  }
  series.delay = delay;
  if (series.rounds === 1) allowChurnFrom(time + delay);
  // A helper that is used again after a slow request is not a loop.
  const occasional = series.rounds <= FREE_ROUNDS && series.waited < REPEAT_LIMIT / 2;
  return occasional || time + delay <= series.began + REPEAT_LIMIT;
}

const milliseconds = value => (typeof value === 'number' || typeof value === 'string' ? max(0, +value || 0) : 0);

// A splash screen sets one slow timer, and a retry sets ever longer ones. A heartbeat sets the same one again.
function isNewWait(delay) {
  if (delay < SLOW_TIMER) return false;
  const place = stack();
  const longest = longestByStack.get(place) ?? 0;
  longestByStack.set(place, max(longest, delay));
  return delay > BACK_OFF * longest;
}

// Returns how long it is until the next new wait ends, and until other work that nobody waits for runs again.
// `waitEnds` is how long the page will then have `waited` in all.
function unawaitedWork() {
  const time = lullBegan;
  const work = { __proto__: null, nextWait: Infinity, waitEnds: Infinity };
  work.nextRepeat = time < frameAskedAt + FRAME_LIMIT ? 0 : Infinity;
  unawaitedTimers.forEach(({ due, ends, isNew, every }, key) => {
    const left = every ?? due - time;
    if (left < 0) return void unawaitedTimers.delete(key);
    if (isNew) work.waitEnds = min(work.waitEnds, ends);
    work[isNew ? 'nextWait' : 'nextRepeat'] = min(work[isNew ? 'nextWait' : 'nextRepeat'], left);
  });
  return work;
}

let scopes = 0;

function watchTimers(scope) {
  const prefix = scopes++;
  const timer = id => `${prefix} timer ${milliseconds(id)}`;
  const idler = id => `${prefix} idler ${milliseconds(id)}`;
  const cleared = (_, __, given) => {
    unawaitedTimers.delete(timer(given[0]));
    release(timer(given[0]));
  };

  afterCall(scope, 'setTimeout', (id, _, given) => {
    const delay = milliseconds(given[1]);
    const due = now() + delay;
    const isNew = isNewWait(delay);
    if (delay <= SHORT_TIMER) shortWorkEnds = max(shortWorkEnds, due);
    if (delay <= TIMER_LIMIT && isAwaited(given[0], delay)) hold(timer(id), due);
    else unawaitedTimers.set(timer(id), { __proto__: null, due, ends: waited + delay, isNew });
  });
  afterCall(scope, 'setInterval', (id, _, given) => {
    const every = max(1, milliseconds(given[1]));
    const lastTick = REPEAT_LIMIT - (REPEAT_LIMIT % every);
    if (lastTick && isAwaited(given[0], lastTick)) hold(timer(id), now() + lastTick);
    unawaitedTimers.set(timer(id), { __proto__: null, every });
  });
  afterCall(scope, 'clearTimeout', cleared);
  afterCall(scope, 'clearInterval', cleared);

  // The next lull includes a frame, so it is enough to ask for another lull.
  afterCall(scope, 'requestAnimationFrame', (_, __, given) => {
    usesFrames = true;
    shortWorkEnds = max(shortWorkEnds, (frameAskedAt = now()));
    if (isAwaited(given[0], 0)) wantsFrame = true;
  });

  intercept(scope, 'requestIdleCallback', (request, self, given) => {
    const callback = given[0];
    shortWorkEnds = max(shortWorkEnds, now() + ROUND);
    if (typeof callback !== 'function' || !isAwaited(callback, 0)) return apply(request, self, given);
    const run = deadline => {
      release(idler(id));
      callback(deadline);
    };
    // A busy browser may find no idle time before we stop waiting, and only a time-out makes it run the callback.
    const timeout = min(milliseconds(given[1]?.timeout) || IDLE_LIMIT, IDLE_LIMIT);
    const id = apply(request, self, [run, { __proto__: null, timeout }]);
    hold(idler(id), now() + REPEAT_LIMIT);
    return id;
  });
  afterCall(scope, 'cancelIdleCallback', (_, __, given) => release(idler(given[0])));

  afterCall(scope.Scheduler?.prototype, 'postTask', (_, __, given) => {
    const delay = milliseconds(given[1]?.delay);
    if (delay <= TIMER_LIMIT && isAwaited(given[0], delay)) hold({}, now() + delay + 1);
  });

  // Schedulers such as React's yield by posting themselves a message.
  afterCall(scope.Scheduler?.prototype, 'yield', noteActivity);
  afterCall(scope.MessagePort.prototype, 'postMessage', noteActivity);
  listen(scope, 'message', noteActivity);
}
