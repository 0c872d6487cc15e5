// Watches timers, animation frames and idle callbacks. One that repeats is waited for only for a while.
//
// Work repeats when it is asked for again from the same stack or with the same callback. Unlike the nesting of
// timers, that also tells a poll which goes through promises from a chain of different steps.

const ROUND = 50;
const FREE_ROUNDS = 3;

const seriesByStack = new SafeMap();
const seriesByCallback = new SafeWeakMap();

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

let scopes = 0;

function watchTimers(scope) {
  const prefix = scopes++;
  const timer = id => `${prefix} timer ${milliseconds(id)}`;
  const idler = id => `${prefix} idler ${milliseconds(id)}`;

  afterCall(scope, 'setTimeout', (id, _, given) => {
    const delay = milliseconds(given[1]);
    if (delay <= TIMER_LIMIT && isAwaited(given[0], delay)) hold(timer(id), now() + delay);
  });
  afterCall(scope, 'setInterval', (id, _, given) => {
    const delay = max(1, milliseconds(given[1]));
    const lastTick = REPEAT_LIMIT - (REPEAT_LIMIT % delay);
    if (lastTick && isAwaited(given[0], lastTick)) hold(timer(id), now() + lastTick);
  });
  afterCall(scope, 'clearTimeout', (_, __, given) => release(timer(given[0])));
  afterCall(scope, 'clearInterval', (_, __, given) => release(timer(given[0])));

  // The next lull includes a frame, so it is enough to ask for another lull.
  afterCall(scope, 'requestAnimationFrame', (_, __, given) => {
    usesFrames = true;
    if (isAwaited(given[0], 0)) wantsFrame = true;
  });

  intercept(scope, 'requestIdleCallback', (request, self, given) => {
    const callback = given[0];
    if (typeof callback !== 'function' || !isAwaited(callback, 0)) return apply(request, self, given);
    const run = deadline => {
      release(idler(id));
      callback(deadline);
    };
    const id = apply(request, self, [run, given[1]]);
    hold(idler(id), now() + REPEAT_LIMIT);
    return id;
  });
  afterCall(scope, 'cancelIdleCallback', (_, __, given) => release(idler(given[0])));

  afterCall(scope.Scheduler?.prototype, 'postTask', (_, __, given) => {
    const delay = milliseconds(given[1]?.delay);
    if (delay <= TIMER_LIMIT && isAwaited(given[0], delay)) hold({}, now() + delay + 1);
  });

  // Schedulers such as React's yield by posting themselves a message.
  afterCall(scope.Scheduler?.prototype, 'yield', stir);
  afterCall(scope.MessagePort.prototype, 'postMessage', stir);
  listen(scope, 'message', stir);
}
