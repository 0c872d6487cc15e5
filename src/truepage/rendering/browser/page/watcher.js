// Starts watching the page, and answers the renderer's questions as `__truepage`.

const STATUS_TAG = 'meta:is([name="prerender-status-code" i], [name="render:status_code" i]):not([content="200"])';

let flagWasFalse = false;
// A late document.write() leaves the document loading for ever.
let wasParsed = false;

function watch(scope) {
  watchTimers(scope);
  watchPromises(scope);
}

function publish(answers) {
  defineProperty(globalThis, '__truepage', { value: Object.freeze(answers) });
}

if (document) takeOverClock();
watch(globalThis);

if (!document) {
  const close = globalThis.close?.bind(globalThis);
  return publish({ quiet: hasNews => idle(hasNews, () => {}), leave: () => (close(), backgroundStorage) });
}

const find = unbound(Document.prototype.querySelector);
const findInRoot = unbound(DocumentFragment.prototype.querySelector);
const animationsOf = unbound(Document.prototype.getAnimations);
const firstPath = location.pathname;

const shadowRoots = new SafeMap();
const observer = callback => MutationObserver.prototype.observe.bind(new MutationObserver(callback));
const observeAttributes = observer(records => (noteActivity(), noteFades(records)));
const observeText = observer(records => (noteActivity(), noteWrites(records)));

function observe(tree) {
  observeAttributes(tree, { __proto__: null, subtree: true, attributes: true });
  observeText(tree, { __proto__: null, subtree: true, childList: true, characterData: true });
}

observe(document);
afterCall(Element.prototype, 'attachShadow', (root, host) => {
  shadowRoots.set(host, root);
  observe(root);
});
watchIntersections();
watchScrollListeners();
watchStyleSheets();
const shellTags = watchShellTags();

hold('load', now() + REQUEST_LIMIT);
listen(document, 'readystatechange', () => {
  wasParsed = true;
  if (readyState(document) === 'complete') release('load');
});
// Such a request would be sent after the page has gone, and its reply could set a cookie for the next page.
delete window.fetchLater;

// Finishes short animations at once, since the page may be waiting for their end.
function skipAnimations() {
  if (readyState(document) === 'complete') release('load'); // document.open() removes listeners.
  const skip = animation => {
    const remaining = animation.effect?.getComputedTiming().endTime - animation.currentTime;
    if (animation.playState !== 'running' || !(remaining <= TIMER_LIMIT)) return;
    animation.finish();
    usesFrames = true;
  };
  try {
    each(animationsOf(document), skip);
    shadowRoots.forEach(root => each(root.getAnimations(), skip));
  } catch {}
}

const isParsing = () => !wasParsed && readyState(document) === 'loading';

function isFlagDown() {
  try {
    flagWasFalse ||= window.prerenderReady === false;
    return flagWasFalse && window.prerenderReady !== true;
  } catch {
    return false;
  }
}

function hasMatch(selector) {
  let found = find(document, selector);
  shadowRoots.forEach(root => (found ??= findInRoot(root, selector)));
  return found !== null;
}

// Such a page will never show what the others do.
function isMissingOrMoved() {
  const path = location.pathname;
  return !!find(document, STATUS_TAG) || (path !== firstPath && path !== `${firstPath}/` && `${path}/` !== firstPath);
}

function unmet(selectors) {
  if (isParsing()) return ['parsing'];
  if (isFlagDown()) return ['flag'];
  if (isMissingOrMoved()) return;
  for (let index = 0; index < selectors.length; index++) {
    try {
      if (!hasMatch(selectors[index])) return ['selector', selectors[index]];
    } catch {
      return ['invalid', selectors[index]];
    }
  }
}

// Resolves to true if it has stopped early, because only a timer is left to wait for.
async function settled(hasNews, maySkip) {
  if (hasNews) lullsSinceNews = 0;
  if (await idle(hasNews, () => (giveUpIfFruitless(), skipAnimations()), maySkip)) return true;
  while (textIsMoving()) {
    await sleep(ROUND);
    await idle(false, skipAnimations);
  }
}

// `expectsMore` says that a request or a socket is still open, and `left` is the time until the render must end.
async function quiet(hasNews, expectsMore, left, maySkip, mayRunAhead) {
  wroteToWorker = false;
  mayHurry = mayRunAhead;
  if (await settled(hasNews, maySkip)) return { __proto__: null, onlyTimers: true, progress: progress() };
  const mayBeUnready = isParsing() || isFlagDown();
  const { nextWait, waitEnds, nextRepeat } = unawaitedWork();
  const lacks = isMissingOrMoved() ? null : lacking(expectsMore || min(nextWait, nextRepeat) < left);
  return {
    __proto__: null,
    progress: progress(),
    isCounting: countsRest() > 0,
    wentTooFar: wentTooFar(),
    url: location.href,
    workers: workersMade,
    wroteToWorker,
    wantsServiceWorker: postponedRegistrations.size > 0 && (mayBeUnready || lacks === 'everything'),
    mayBeUnready,
    lacks,
    nextWait: min(nextWait, left) / 1000,
    waitEnds: min(waitEnds, waited + LONGEST_COUNT) / 1000,
    nextRepeat: min(nextRepeat, left) / 1000,
    mayLoadOnScroll: mayLoadOnScroll(),
    unfinishedBodies: unfinishedBodies(),
  };
}

// Puts into the document what a person has seen, just before it is saved. Returns what the serialiser can't see.
function finish(url) {
  let hasLateTimers = false;
  try {
    keepOwnHead(url);
    keepScriptAnimations();
    keepSectionsShown();
    keepWholeTexts();
    hasLateTimers = setLateTimersAside();
  } catch {}
  return { __proto__: null, cssom: cssom(), shells: shellTags(), hasLateTimers };
}

function watchFrame(frame) {
  delete frame.fetchLater;
  watch(frame);
}

function leave() {
  // A blank page that the page itself goes to keeps its origin, and so can reach its session storage.
  location.replace('about:blank');
  return backgroundStorage;
}

const waiting = { quiet, unmet, reveal, scrollBack, actLikeAVisitor, startServiceWorkers, watchFrame };
publish({ ...waiting, skip, finishCounts, finish, runLateTimer, endLateTimer, leave });
