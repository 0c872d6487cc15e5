// Runs the slow timers of a page that has already been saved, one at a time, to see whether they draw more content.
//
// All else that repeats is stopped first. So what changes is that timer's doing, however busy the machine is.

const LATE_LIMIT = 10000;
const FRUITLESS_LULLS = 10;

const lateTimers = new SafeMap();
let lateTimer = null;
let isUnwanted = false;
let lullsSinceNews = 0;

const endOf = timer => timer.waited + timer.delay;
// RxJS waits with an interval, whose bound callback clears it. Angular's zones hide what a callback is.
const mayRunOnce = timer => !timer.repeats || includes(timer.callback.name, 'bound ') || !!window.Zone;
const isLate = timer => timer.delay > TIMER_LIMIT && endOf(timer) <= LATE_LIMIT && mayRunOnce(timer);

// Returns whether there are any. A page that has said when it is ready is taken at its word.
function setLateTimersAside() {
  if (window.prerenderReady === true) return false;
  pendingTimers.forEach((timer, id) => isLate(timer) && lateTimers.set(id, timer));
  if (lateTimers.size) stopLoops();
  return lateTimers.size > 0;
}

function stopLoops() {
  pendingTimers.forEach((timer, id) => (cancelLater(timer.native), release(timerKey(id))));
  pendingFrames.forEach((_, id) => cancelFrame(id));
  each([pendingTimers, pendingFrames, unawaitedTimers], waiting => waiting.clear());
}

// Resolves to whether the timer did anything that can be seen from here, or to null if none is left.
async function runLateTimer() {
  let next = null;
  lateTimers.forEach(timer => (!next || endOf(timer) < endOf(next)) && (next = timer));
  if (!next) return null;
  // The browser can't hold back what is sent on a socket.
  if (!lateTimer) intercept(WebSocket.prototype, 'send', () => void (isUnwanted = true));
  lateTimer = next;
  lateTimers.delete(next.id);
  pendingTimers.set(next.id, next);
  isUnwanted = false;
  lullsSinceNews = 0;
  watchChanges();
  skipped += max(0, next.due - now());
  const seen = activity;
  await runEach([() => runTimer(next)]);
  await queuesEmpty();
  return activity !== seen || pendingFrames.size > 0;
}

// A carousel or a refresh sets its timer again. A feed may do so with another delay.
function hasComeRound() {
  const { callback, delay } = lateTimer;
  const isTelling = !window.Zone && !includes(`${callback}`, '[native code]');
  let found = false;
  pendingTimers.forEach(timer => {
    const isAlike = timer.delay === delay || (timer.delay >= SLOW_TIMER && isTelling);
    found ||= timer.callback === callback || (isAlike && `${timer.callback}` === `${callback}`);
  });
  return found;
}

// A slide's or a pop-up's animation is not worth waiting for.
function giveUpIfFruitless() {
  if (!lateTimer) return;
  const loops = ++lullsSinceNews > FRUITLESS_LULLS && pendingTimers.size + pendingFrames.size > 0;
  isUnwanted ||= hasComeRound() || (loops && !hasNewText());
  if (isUnwanted) stopLoops();
}

// Keeps what the timer has drawn, or takes it back. Returns `gained`, `same`, or `spoilt` if it can't be taken back.
function endLateTimer(wasRefused) {
  const change = wasRefused || isUnwanted || hasComeRound() ? 'harm' : judgeChanges();
  if (change !== 'harm') setLateTimersAside();
  stopLoops();
  if (change === 'harm') return undoChanges() ? 'same' : 'spoilt';
  acceptChanges();
  return change;
}
