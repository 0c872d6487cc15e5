// Tracks what the page is waiting for. Each of these "holds" has a time at which we stop waiting for it.

const TIMER_LIMIT = 2000;
const REPEAT_LIMIT = 2000;
const REQUEST_LIMIT = 5000;
const LULL = 8;
const FRAME_LIMIT = 250;

const holds = new SafeMap();
let activity = 0;
let usesFrames = false;
let wantsFrame = false;
let framesStopped = false;
let wake = null;
// All that was due before this time has run. On a busy machine, that can't be said of the present.
let lullBegan = 0;

// Work that can only be seen as it happens, such as DOM changes, is waited for until this time.
let churnEnds = now() + REPEAT_LIMIT;
let churnsForEver = false;

const noteActivity = () => void activity++;

function allowChurnFrom(time) {
  churnEnds = max(churnEnds, time + (churnsForEver ? REPEAT_LIMIT / 10 : REPEAT_LIMIT));
}

function hold(key, until) {
  holds.set(key, until);
  noteActivity();
}

function release(key) {
  if (!holds.delete(key)) return;
  noteActivity();
  wake?.();
}

function busyUntil() {
  const time = now();
  let latest = 0;
  holds.forEach((until, key) => (until > time ? (latest = max(latest, until)) : holds.delete(key)));
  return latest;
}

const sleep = delay => new Promise(done => later(done, delay));

const requestFrame = document && requestAnimationFrame.bind(globalThis);
const postTask = globalThis.scheduler?.postTask.bind(scheduler);

// No frame comes while a style sheet is loading. Once the page has loaded, a late frame only means a busy machine.
const nextFrame = () =>
  new Promise(done => {
    const isDue = readyState(document) === 'complete' && !framesStopped;
    const giveUp = later(() => done(void (framesStopped ||= isDue)), isDue ? REQUEST_LIMIT : FRAME_LIMIT);
    requestFrame(() => {
      framesStopped = false;
      cancelLater(giveUp);
      later(done); // Observers are told after the frame's callbacks.
    });
  });

// A background task runs only when no other is ready, however slow the machine.
const queuesEmpty = () =>
  new Promise(done => {
    postTask?.(done, { __proto__: null, priority: 'background' });
    later(done, postTask ? FRAME_LIMIT : LULL);
  });

async function holdsEnd() {
  for (let until; (until = busyUntil());) {
    let timer;
    await new Promise(done => (timer = later((wake = done), until - now() + 1)));
    cancelLater(timer);
  }
}

// Resolves once the page is idle. `hasNews` says that the network has brought something since the last call.
// With `maySkip`, it resolves to true as soon as the page only waits for a timer.
async function idle(hasNews, beforeLull, maySkip) {
  if (hasNews) allowChurnFrom(now());
  for (;;) {
    if (!(maySkip && busyUntil() && waitsOnlyForTimers())) await holdsEnd();
    beforeLull();
    const seen = activity;
    wantsFrame = false;
    lullBegan = now();
    const lull = sleep(LULL);
    if (usesFrames && document) await nextFrame();
    await lull;
    await queuesEmpty();
    if (maySkip && busyUntil() && waitsOnlyForTimers() && !wantsFrame && activity === seen) return true;
    if (wantsFrame || busyUntil()) continue;
    if (activity === seen) return;
    if (now() > churnEnds) return void (churnsForEver = true);
  }
}
