// Makes the page load what it loads on scroll or on intersection.
//
// Observers are told that their targets are in view, and never that they left, so what they show stays. That needs
// no scrolling, which costs a frame for each screen and is done only where something listens for it.

const MOST_SCREENS = 25;
// A router watches links to prefetch other pages, and a table of contents watches headings to follow the reader.
// Both watch many from one place in their code. A few are the ends of feeds, such as a "Load more" link.
const LINK_OR_HEADING = 'a[href]:not(:empty, :has(*)), :is(h1, h2, h3, h4, h5, h6)[id]:not([class])';
const MOST_FEED_ENDS = 2;

const observations = new SafeMap();
const scrollers = new SafeMap();
const watchedByStack = new SafeMap();
let revealing = false;
let scrolledAt = Infinity;

function peersOf(target) {
  if (!dom.matches(target, LINK_OR_HEADING)) return null;
  const place = stack();
  const peers = watchedByStack.get(place) ?? new SafeSet();
  watchedByStack.set(place, peers);
  peers.add(target);
  return peers;
}

function watchIntersections() {
  const observe = (type, given, subtype) => {
    const callback = given[0];
    if (typeof callback !== 'function') return construct(type, given, subtype);
    const targets = new SafeMap();
    const notice = entries => {
      const told = [];
      each(entries, entry => {
        const target = targets.get(entry.target);
        if (target) target.inView = entry.isIntersecting && entry.intersectionRatio >= observer.thresholds[0];
        if (!revealing || entry.isIntersecting) told[told.length] = entry;
      });
      if (told.length) apply(callback, observer, [told, observer]);
    };
    const observer = construct(type, [notice, given[1]], subtype);
    observations.set(observer, { callback, targets });
    return observer;
  };
  const { prototype } = IntersectionObserver;
  afterCall(prototype, 'observe', (_, observer, given) => {
    usesFrames = true;
    noteActivity();
    const targets = observations.get(observer)?.targets;
    if (targets && !targets.has(given[0]))
      targets.set(given[0], { inView: false, toldAt: null, peers: peersOf(given[0]) });
  });
  afterCall(prototype, 'unobserve', (_, observer, given) => observations.get(observer)?.targets.delete(given[0]));
  afterCall(prototype, 'disconnect', (_, observer) => observations.get(observer)?.targets.clear());
  intercept(window, 'IntersectionObserver', observe, 'construct');
  afterCall(ResizeObserver.prototype, 'observe', () => ((usesFrames = true), noteActivity()));
}

function watchScrollListeners() {
  afterCall(EventTarget.prototype, 'addEventListener', (_, self, given) => {
    if (given[0] !== 'scroll' && given[0] !== 'scrollend') return;
    const target = self ?? window;
    // React captures every event at its root, whether or not anything wants it.
    const captures = given[2] === true || given[2]?.capture;
    if ((target === window || !captures) && !scrollers.has(target)) scrollers.set(target, 0);
  });
}

function eachScroller(action) {
  if ((window.onscroll || document.onscroll) && !scrollers.has(window)) scrollers.set(window, 0);
  scrollers.forEach((_, target) => {
    const isPage = target === window || target === document;
    if (target === document && scrollers.has(window)) return;
    const element = isPage ? dom.scrollingElement(document) : target;
    if (dom.isElement(element)) action(element, target);
  });
}

// A target that has moved since it was told is the end of a feed that has grown.
function eachUnseen(action) {
  watchedByStack.forEach(peers => peers.forEach(peer => dom.isConnected(peer) || peers.delete(peer)));
  observations.forEach(({ callback, targets }, observer) =>
    targets.forEach((state, target) => {
      if (state.inView || state.peers?.size > MOST_FEED_ENDS || !dom.isShown(target)) return;
      const box = dom.box(target);
      const place = box.top + dom.scrollTop(dom.scrollingElement(document) ?? target);
      if (state.toldAt === null || place > state.toldAt + 1) action({ callback, observer, target, state, box, place });
    }),
  );
}

function notifyObservers(unseen, isIntersecting) {
  const batches = new SafeMap();
  unseen.forEach(({ observer, target, box, state }) => {
    if (!isIntersecting && state.toldAt === null) return;
    const entries = batches.get(observer) ?? [];
    const geometry = { boundingClientRect: box, intersectionRect: box, rootBounds: box };
    entries[entries.length] = { target, isIntersecting, intersectionRatio: +isIntersecting, time: now(), ...geometry };
    batches.set(observer, entries);
  });
  // The callback runs from a timer, so that what it throws is the page's own error.
  batches.forEach((entries, observer) =>
    later(() => apply(observations.get(observer).callback, observer, [entries, observer])),
  );
  return batches.size > 0;
}

function mayLoadOnScroll() {
  let found = false;
  eachUnseen(() => (found = true));
  eachScroller(element => (found ||= dom.scrollHeight(element) > dom.clientHeight(element)));
  return found;
}

async function scrollDown(element, target) {
  const screen = dom.clientHeight(element);
  const end = dom.scrollHeight(element) - screen;
  let top = scrollers.get(target);
  if (!screen || end <= top) return false;
  const step = max(screen, (end - top) / MOST_SCREENS);
  usesFrames = true;
  scrolledAt = min(scrolledAt, now());
  noteFadedSections();
  while (top < end) {
    top = min(end, top + step);
    dom.scrollTo(element, { __proto__: null, top, behavior: 'instant' });
    await nextFrame();
  }
  scrollers.set(target, end);
  return true;
}

// Runs one round, and returns whether there was anything new to show the page.
async function reveal(url, isComplete) {
  noteOwnHead(url, isComplete);
  revealing = true;
  const scrolls = [];
  eachScroller((element, target) => (scrolls[scrolls.length] = scrollDown(element, target)));
  let found = false;
  for (let index = 0; index < scrolls.length; index++) found = (await scrolls[index]) || found;

  const unseen = new SafeSet();
  eachUnseen(item => unseen.add(item));
  if (notifyObservers(unseen, false)) await nextFrame();
  found = notifyObservers(unseen, true) || found;
  unseen.forEach(item => (item.state.toldAt = item.place));
  return found;
}

async function scrollBack() {
  if (scrolledAt === Infinity) return false;
  await visitUnshown();
  eachScroller(element => dom.scrollTo(element, { __proto__: null, top: 0, behavior: 'instant' }));
  return true;
}
