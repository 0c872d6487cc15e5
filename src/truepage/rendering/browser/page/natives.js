// The watcher shares its globals with the page, which may replace or freeze any of them. So all that it needs is
// taken here, before the page runs, and it uses no method of an array, no iterator and no inherited property.
// Only what judges or mends the page's look does without that care, and it gives up if anything throws.

const { apply, construct, defineProperty, getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = Reflect;
const { max, min } = Math;
const { Promise, Proxy, Error, document } = globalThis;

// A frame of the same origin can change the top document, so the top document's watcher watches it too.
if (document && window !== top) {
  try {
    top.__truepage.watchFrame(window);
  } catch {
    // Another origin's frame is not waited for, but it may start nothing that outlives the page.
    delete window.fetchLater;
    if (window.ServiceWorkerContainer) ServiceWorkerContainer.prototype.register = () => new Promise(() => {});
  }
  return;
}
// Between two pages there is nothing to watch.
if (document && location.href === 'about:blank') return;

const unbound =
  method =>
  (self, ...rest) =>
    apply(method, self, rest);
const getter = (type, name) => unbound(getOwnPropertyDescriptor(type.prototype, name).get);

const then = unbound(Promise.prototype.then);
const includes = unbound(String.prototype.includes);
const indexOf = unbound(String.prototype.indexOf);
const slice = unbound(String.prototype.slice);
const listen = unbound(EventTarget.prototype.addEventListener);
const readyState = document && getter(Document, 'readyState');
const realNow = performance.now.bind(performance);
// Waiting that was skipped counts as time that has passed.
let skipped = 0;
const now = () => realNow() + skipped;
const later = setTimeout.bind(globalThis);
const cancelLater = clearTimeout.bind(globalThis);

const dom = document && {
  box: unbound(Element.prototype.getBoundingClientRect),
  isShown: unbound(Element.prototype.checkVisibility),
  isConnected: getter(Node, 'isConnected'),
  matches: unbound(Element.prototype.matches),
  scrollTo: unbound(Element.prototype.scrollTo),
  scrollTop: getter(Element, 'scrollTop'),
  scrollHeight: getter(Element, 'scrollHeight'),
  clientHeight: getter(Element, 'clientHeight'),
  scrollingElement: getter(Document, 'scrollingElement'),
  isElement: unbound(Object.prototype.isPrototypeOf).bind(null, Element.prototype),
};

function withOwnMethods(type) {
  const copy = class extends type {
    constructor() {
      super();
    }
  };
  for (const name of ownKeys(type.prototype)) {
    if (name !== 'constructor') defineProperty(copy.prototype, name, getOwnPropertyDescriptor(type.prototype, name));
  }
  return copy;
}
const SafeMap = withOwnMethods(Map);
const SafeSet = withOwnMethods(Set);
const SafeWeakMap = withOwnMethods(WeakMap);

function each(list, action) {
  for (let index = 0; index < list.length; index++) action(list[index], index);
}

// A proxy keeps the name, length and `[native code]` that feature tests look at.
function intercept(owner, name, trap, kind = 'apply') {
  if (typeof owner?.[name] === 'function') owner[name] = new Proxy(owner[name], { __proto__: null, [kind]: trap });
}

function afterCall(owner, name, notice) {
  intercept(owner, name, (method, self, given) => {
    const result = apply(method, self, given);
    notice(result, self, given);
    return result;
  });
}

function interceptGet(owner, name, trap) {
  const get = new Proxy(getOwnPropertyDescriptor(owner, name).get, { __proto__: null, apply: trap });
  defineProperty(owner, name, { __proto__: null, get });
}

function beforeGet(owner, name, notice) {
  interceptGet(owner, name, (get, self) => (notice(self), apply(get, self, [])));
}
