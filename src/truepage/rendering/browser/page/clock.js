// Lets the page's clock run ahead of the real one, in two ways.
//
// `skip` moves every timer on alike, so the page does just what it would have done had we waited. `hurry` moves on only
// quick loops. A slow timer, such as a time-out, a carousel or a redirect, keeps its pace and its own view of the time.

const pendingTimers = new SafeMap();
const pendingFrames = new SafeMap();
const cancelFrame = document && cancelAnimationFrame.bind(globalThis);
const report = reportError.bind(globalThis);
let hurried = 0;
// How much of the hurry the running callback has missed.
let lag = 0;
let frameTime = 0;
let framesRun = 0;
let lastFrame;
// How long the page has waited for slow timers, one after another. A busy machine adds nothing to this.
let waited = 0;
let gaveWayAt = 0;
let hasPosted = false;
let hasTimersAsText = false;
let callbacksRun = 0;
let requestsMade = 0;

const lead = () => skipped + hurried - lag;
const timerKey = id => `0 timer ${id}`;

function takeOverClock() {
  const { floor } = Math;
  const dateNow = Date.now;
  const date = () => dateNow() + floor(lead());
  intercept(Date, 'now', date);
  intercept(window, 'Date', (type, given, as) => construct(type, given.length ? given : [date()], as), 'construct');
  Date.prototype.constructor = Date;
  const ahead = (read, self) => {
    const time = apply(read, self, []);
    return typeof time === 'number' ? time + lead() : time;
  };
  intercept(Performance.prototype, 'now', ahead);
  interceptGet(Event.prototype, 'timeStamp', ahead);
  interceptGet(AnimationTimeline.prototype, 'currentTime', ahead);
  // Libraries start an animation at the time that they have just read.
  interceptGet(Animation.prototype, 'startTime', ahead);
  const startAt = unbound(getOwnPropertyDescriptor(Animation.prototype, 'startTime').set);
  defineProperty(Animation.prototype, 'startTime', {
    __proto__: null,
    set(time) {
      startAt(this, typeof time === 'number' ? time - lead() : time);
    },
  });

  intercept(window, 'setTimeout', (set, self, given) => startTimer(set, self, given, false));
  intercept(window, 'setInterval', (set, self, given) => startTimer(set, self, given, true));
  each(['clearTimeout', 'clearInterval'], name => afterCall(window, name, (_, __, given) => stopTimer(given[0] | 0)));
  intercept(window, 'requestAnimationFrame', (request, self, given) => {
    const callback = given[0];
    if (typeof callback !== 'function') return apply(request, self, given);
    const id = apply(request, self, [time => runFrame(id, time)]);
    pendingFrames.set(id, callback);
    return id;
  });
  afterCall(window, 'cancelAnimationFrame', (_, __, given) => pendingFrames.delete(given[0] | 0));

  const posted = () => (hasPosted = true);
  afterCall(MessagePort.prototype, 'postMessage', posted);
  afterCall(window.Scheduler?.prototype, 'postTask', posted);
  const asked = () => requestsMade++;
  afterCall(window, 'fetch', asked);
  each([XMLHttpRequest, WebSocket], type => afterCall(type.prototype, 'send', asked));
}

function startTimer(set, self, given, repeats) {
  const callback = given[0];
  if (typeof callback !== 'function') {
    hasTimersAsText = true; // Only the browser can run these, so they can't be moved.
    return apply(set, self, given);
  }
  const delay = max(repeats ? 1 : 0, given[1] | 0);
  const timer = { __proto__: null, callback, given, delay, repeats, lag, waited, due: now() + delay };
  timer.id = timer.native = apply(set, self, [() => runTimer(timer), delay]);
  pendingTimers.set(timer.id, timer);
  return timer.id;
}

function stopTimer(id) {
  cancelLater(pendingTimers.get(id)?.native);
  pendingTimers.delete(id);
  lateTimers.delete(id);
}

// The page goes on knowing the timer by its first id.
function rearm(timer, time) {
  cancelLater(timer.native);
  timer.native = later(() => runTimer(timer), max(0, timer.due - time) + 1);
}

function runTimer(timer) {
  const rest = [];
  each(timer.given, (value, index) => index > 1 && (rest[index - 2] = value));
  timer.due = now() + timer.delay;
  if (!timer.repeats) pendingTimers.delete(timer.id);
  else if (timer.native !== timer.id) rearm(timer, now());
  if (!timer.repeats && timer.delay >= SLOW_TIMER) waited = max(waited, timer.waited + timer.delay);
  callbacksRun++;
  lag = timer.lag;
  // What awaits the timer runs after its callback, and must see the same time.
  if (lag) later(() => (lag = 0));
  apply(timer.callback, window, rest);
}

function runFrame(id, time) {
  const callback = pendingFrames.get(id);
  pendingFrames.delete(id);
  callbacksRun++;
  if (time !== lastFrame) framesRun++;
  lastFrame = time;
  lag = 0;
  // A real frame may have begun before the hurried one that it follows.
  frameTime = max(frameTime, time + lead());
  callback(frameTime);
}

function nextTimerDue(slowest) {
  let due = Infinity;
  pendingTimers.forEach(timer => timer.delay < slowest && (due = min(due, timer.due)));
  return due;
}

function waitsOnlyForTimers() {
  let timers = 0;
  pendingTimers.forEach((_, id) => holds.has(timerKey(id)) && timers++);
  return timers === holds.size && !hasTimersAsText;
}

// This changes whenever the page does something, and so may have started a request.
const progress = () => activity + callbacksRun;

function moveAnimationsOn(time) {
  const move = animation => {
    if (animation.playState !== 'running' || animation.timeline !== document.timeline) return;
    animation.currentTime += time * animation.playbackRate;
    usesFrames = true;
  };
  try {
    each(animationsOf(document), move);
    shadowRoots.forEach(root => each(root.getAnimations(), move));
  } catch {}
}

// Goes to the next timer, unless the page has done something since `seen`. Returns the seconds that it has saved.
function skip(seen) {
  const saved = nextTimerDue(Infinity) - now();
  if (seen !== progress() || hasTimersAsText || !(saved > 0 && saved < Infinity)) return 0;
  skipped += saved;
  moveAnimationsOn(saved);
  // The clock is read once, or rounding could swap two timers that are due together.
  const time = now();
  pendingTimers.forEach(timer => rearm(timer, time));
  return saved / 1000;
}

// Each callback's errors are the page's own, and its promises run before the next callback does.
async function runEach(callbacks) {
  for (let index = 0; index < callbacks.length; index++) {
    try {
      callbacks[index]();
    } catch (error) {
      report(error);
    }
    await undefined;
  }
}

// Runs the next frame, or the next of the timers that are quicker than `slowest`, without waiting for it.
async function hurry(slowest, frameLength) {
  const frameDue = max(now(), frameTime + frameLength - hurried);
  const step = max(0, min(nextTimerDue(slowest), pendingFrames.size ? frameDue : now() + slowest) - now());
  const callbacks = [];
  const time = now();
  hurried += step;
  pendingTimers.forEach((timer, id) => {
    if (timer.delay >= slowest) return void (timer.lag += step);
    timer.due -= step;
    if (holds.has(timerKey(id))) holds.set(timerKey(id), holds.get(timerKey(id)) - step);
    rearm(timer, time);
    if (timer.due > time) return;
    callbacks[callbacks.length] = () => pendingTimers.has(id) && (cancelLater(timer.native), runTimer(timer));
  });
  if (frameDue - step <= now()) {
    // Two hurried frames may begin within one tick of the clock.
    const began = realNow();
    lastFrame = null;
    pendingFrames.forEach((_, id) => {
      callbacks[callbacks.length] = () => pendingFrames.has(id) && (cancelFrame(id), runFrame(id, began));
    });
  }
  lullBegan = now();
  await runEach(callbacks);
  // Giving way costs far more than a step, so it is done only if the next step may need it, and now and then.
  const hasNext = pendingFrames.size || nextTimerDue(slowest) < Infinity;
  if (hasNext && !hasPosted && now() < gaveWayAt + ROUND) return;
  await queuesEmpty();
  gaveWayAt = now();
  hasPosted = false;
}
