// Watches the work that the browser does for the page on other threads: bodies, storage, cryptography and workers.

const BODY_READERS = ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text'];
const SLOW_METHODS = {
  Blob: ['arrayBuffer', 'bytes', 'text'],
  Cache: ['add', 'addAll', 'delete', 'keys', 'match', 'matchAll', 'put'],
  CacheStorage: ['delete', 'has', 'keys', 'match', 'open'],
  CookieStore: ['delete', 'get', 'getAll', 'set'],
  FileSystemDirectoryHandle: ['getDirectoryHandle', 'getFileHandle'],
  FileSystemFileHandle: ['createWritable', 'getFile'],
  HTMLImageElement: ['decode'],
  IDBFactory: ['databases'],
  NavigatorUAData: ['getHighEntropyValues'],
  Permissions: ['query'],
  ServiceWorkerContainer: ['getRegistration', 'getRegistrations'],
  StorageManager: ['estimate', 'getDirectory', 'persist', 'persisted'],
  SubtleCrypto: [
    'decrypt',
    'deriveBits',
    'deriveKey',
    'digest',
    'encrypt',
    'generateKey',
    'importKey',
    'sign',
    'verify',
  ],
};
const SLOW_TYPES = ownKeys(SLOW_METHODS);
const FOLDER_LISTERS = ['entries', 'keys', 'values', Symbol.asyncIterator];

const urlOf = getter(Response, 'url');
const headersOf = getter(Response, 'headers');
const header = unbound(Headers.prototype.get);
const cloneResponse = unbound(Response.prototype.clone);
const readResponse = unbound(Response.prototype.arrayBuffer);

const bodiesBeingRead = new SafeMap();
const bodiesByPath = new SafeMap();
const streamed = new SafeWeakMap();
const postponedRegistrations = new SafeSet();
let postponesServiceWorkers = true;
// It is `used` once the page has opened storage that is written in the background, and `unreadable` if we can't check
// afterwards that it is empty.
let backgroundStorage = 'unused';
let workersMade = 0;
let wroteToWorker = false;

// Returns a promise in place of the one given, so that a rejection which the page ignores is still reported.
function awaited(promise, limit = REPEAT_LIMIT) {
  hold(promise, now() + limit);
  const ended = () => {
    release(promise);
    bodiesBeingRead.delete(promise);
  };
  return then(
    promise,
    value => (ended(), value),
    error => {
      ended();
      throw error;
    },
  );
}

function holdUntilEvent(target, names) {
  if (!isAwaited(null, 0)) return;
  hold(target, now() + REPEAT_LIMIT);
  each(names, name => listen(target, name, () => release(target)));
}

function watchPromises(scope) {
  const watched = (method, self, given) => {
    const promise = apply(method, self, given);
    return isAwaited(null, 0) ? awaited(promise) : promise;
  };
  each(SLOW_TYPES, type => each(SLOW_METHODS[type], name => intercept(scope[type]?.prototype, name, watched)));
  each(['compile', 'compileStreaming', 'instantiate', 'instantiateStreaming'], name =>
    intercept(scope.WebAssembly, name, watched),
  );
  // A folder's iterator has no global type to watch.
  each(FOLDER_LISTERS, name =>
    afterCall(scope.FileSystemDirectoryHandle?.prototype, name, iterator => intercept(iterator, 'next', watched)),
  );
  // The promise lasts as long as the lock is held, which may be for ever.
  afterCall(scope.LockManager?.prototype, 'request', () => isAwaited(null, 0) && hold({}, now() + 100));

  afterCall(scope.IDBFactory?.prototype, 'open', request => holdUntilEvent(request, ['success', 'error']));
  afterCall(scope.IDBFactory?.prototype, 'deleteDatabase', request => holdUntilEvent(request, ['success', 'error']));
  afterCall(scope.IDBDatabase?.prototype, 'transaction', work => holdUntilEvent(work, ['complete', 'abort']));
  each(['readAsArrayBuffer', 'readAsDataURL', 'readAsText'], name =>
    afterCall(scope.FileReader?.prototype, name, (_, reader) => holdUntilEvent(reader, ['loadend'])),
  );

  const used = () => backgroundStorage === 'unused' && (backgroundStorage = 'used');
  const unreadable = () => (backgroundStorage = 'unreadable');
  afterCall(scope.IDBFactory?.prototype, 'open', used);
  afterCall(scope.CacheStorage?.prototype, 'open', used);
  afterCall(scope.StorageManager?.prototype, 'getDirectory', used);
  afterCall(scope.StorageBucketManager?.prototype, 'open', unreadable);
  afterCall(scope, 'webkitRequestFileSystem', unreadable);

  watchBodies(scope.Response.prototype);
  watchWorkers(scope);
}

function watchBodies(prototype) {
  each(BODY_READERS, name =>
    intercept(prototype, name, (read, response, given) => {
      const promise = apply(read, response, given);
      if (!isBodyAwaited(response)) return promise;
      bodiesBeingRead.set(promise, { url: urlOf(response), overdue: now() + REQUEST_LIMIT });
      return awaited(promise, REQUEST_LIMIT);
    }),
  );
  // A stream can be consumed in many ways. Reading a copy shows when it ends, whichever the page chose.
  beforeGet(prototype, 'body', response => {
    if (streamed.has(response)) return;
    streamed.set(response, true);
    try {
      if (!isBodyAwaited(response)) return;
      then(awaited(readResponse(cloneResponse(response)), REQUEST_LIMIT), noteActivity, noteActivity);
    } catch {}
  });
}

// A body is waited for unless it is an event stream, or one more round of a poll.
function isBodyAwaited(response) {
  if (includes(header(headersOf(response), 'content-type') ?? '', 'event-stream')) return false;
  const url = urlOf(response);
  const path = includes(url, '?') ? slice(url, 0, indexOf(url, '?')) : url;
  const series = bodiesByPath.get(path) ?? { began: now(), count: 0 };
  bodiesByPath.set(path, series);
  return ++series.count <= FREE_ROUNDS || now() < series.began + REQUEST_LIMIT;
}

function unfinishedBodies() {
  let urls = '';
  bodiesBeingRead.forEach(body => body.overdue <= now() + 1 && (urls += ` ${body.url}`));
  return urls;
}

function watchWorkers(scope) {
  const made = (type, given, subtype) => {
    const worker = construct(type, given, subtype);
    workersMade++;
    listen(worker, 'message', noteActivity);
    return worker;
  };
  intercept(scope, 'Worker', made, 'construct');
  intercept(scope, 'SharedWorker', made, 'construct');
  afterCall(scope.Worker?.prototype, 'postMessage', () => (wroteToWorker ||= isAwaited(null, 0)));

  // A new service worker typically downloads the whole site, and does nothing for the visit that installs it.
  intercept(scope.ServiceWorkerContainer?.prototype, 'register', (register, container, given) => {
    const start = () => awaited(then(apply(register, container, given), whenActive), REQUEST_LIMIT);
    if (!postponesServiceWorkers) return start();
    return new Promise((resolve, reject) => postponedRegistrations.add(() => then(start(), resolve, reject)));
  });
}

function whenActive(registration) {
  const worker = registration.installing;
  if (worker) {
    hold(worker, now() + REQUEST_LIMIT);
    listen(
      worker,
      'statechange',
      () => (worker.state === 'activated' || worker.state === 'redundant') && release(worker),
    );
  }
  return registration;
}

function startServiceWorkers() {
  postponesServiceWorkers = false;
  postponedRegistrations.forEach(start => start());
  postponedRegistrations.clear();
}
