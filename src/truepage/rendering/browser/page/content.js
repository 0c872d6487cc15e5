// Says whether the page shows content of its own yet. A menu, a footer and a cookie banner are not that.

const ENOUGH_TEXT = 200;
const A_FEW_WORDS = 40;
const ENOUGH_PICTURES = 3;
const MOST_SIGN_TEXTS = 2000;
const NEVER_TEXT = 'script, style, noscript, template';
const LAYOUT = `nav, footer, dialog, :is(header, aside):not(:is(main, article, section) *, :has(h1):has(p)),
  [role=navigation], [role=banner], [role=contentinfo], [role=dialog], [role=alertdialog]`;
const NAMED_AS_LAYOUT = /cookie|consent|footer|navbar/i;
const HEADING = 'h1, h2, h3, [role=heading]';
const MOUNT_POINT = '#app, #root, #__next, #__nuxt, app-root';
const CONTROL = 'a, button, input, select, label, option';
const LARGE_MEDIA = 'canvas, video, iframe, embed, object';
const MARKED_AS_A_SIGN = '[aria-busy=true], [role=progressbar]:not([aria-valuenow]), progress:indeterminate';
const MAY_BE_A_SIGN = `${MARKED_AS_A_SIGN},
  [class*=load i], [id*=load i], [class*=spin i], [class*=skeleton i], [class*=splash i], [id*=splash i]`;
const NAMED_AS_A_SIGN = /(?<!up|down|lazy.?)load(er|ing)|spin(ner|\b)|skeleton|splash/i;
const WAIT = `loading|connecting|fetching|please wait|one moment|wird geladen|lädt|laden|chargement|cargando|
  caricamento|carregando|ładowanie|laddar|yükleniyor|загрузка|読み込み中|加载中|載入中|로딩 중`.replace(/\n */, '');
// Among other content, "Loading ramps" may be a product and "Select…" a menu. By themselves they are signs.
const SURELY_SAYS_WAIT = new RegExp(`^(${WAIT})(.*(…|\\.\\.\\.))?$`, 'i');
const MAY_SAY_WAIT = new RegExp(`^(${WAIT})|(…|\\.\\.\\.)$`, 'i');
const SAYS_MISSING = /not found|\b404\b/i;
const TRULY_SEEN = { __proto__: null, opacityProperty: true, visibilityProperty: true };

function isSeen(element) {
  if (element.checkVisibility(TRULY_SEEN)) return true;
  // Such an element has no box of its own, but its text is drawn.
  const parent = getComputedStyle(element).display === 'contents' && (element.parentElement ?? element.parentNode.host);
  return Boolean(parent) && isSeen(parent);
}

const namesOf = element => `${element.getAttribute('id') ?? ''} ${element.getAttribute('class') ?? ''}`;
const isLayout = element =>
  element.matches(LAYOUT) || (NAMED_AS_LAYOUT.test(namesOf(element)) && !element.querySelector(HEADING));

function ownPart() {
  const main = document.querySelector(':is(main, [role=main]):not([hidden])');
  const app = document.querySelector(MOUNT_POINT);
  // An app beside the page's heading is only a widget.
  return main ?? (app && !document.querySelector(`h1:not(:is(${MOUNT_POINT}, header) *)`) ? app : document.body);
}

// Yields each element and text of the page's own part, through shadow trees.
function* ownNodes() {
  const start = ownPart();
  const stack = start ? [start] : [];
  for (let node; (node = stack.pop());) {
    if (node.nodeType === Node.TEXT_NODE) yield node;
    if (node.nodeType !== Node.ELEMENT_NODE) continue;
    if (node !== start && (node.matches(NEVER_TEXT) || isLayout(node))) continue;
    yield node;
    for (const parent of [node, shadowRoots.get(node) ?? node.shadowRoot]) {
      for (let child = parent?.lastChild; child; child = child.previousSibling) stack.push(child);
    }
  }
}

const holderOf = text => text.parentElement ?? text.parentNode.host;

function shareOfScreen(element) {
  const { top, right, bottom, left } = element.getBoundingClientRect();
  const area = max(0, min(right, innerWidth) - max(left, 0)) * max(0, min(bottom, innerHeight) - max(top, 0));
  return area / (innerWidth * innerHeight);
}

// Stops as soon as there is enough, so that a long page costs no more than a short one.
function shown() {
  let [text, heading, pictures] = ['', '', 0];
  for (const node of ownNodes()) {
    if (node.nodeType === Node.TEXT_NODE) {
      const words = node.data.trim().slice(0, 2 * ENOUGH_TEXT).replace(/\s+/g, ' ');
      if (!words || !isSeen(holderOf(node))) continue;
      if (holderOf(node).closest(HEADING)) heading += words;
      else text += words;
    } else if (node.matches(`img, input, select, textarea, ${LARGE_MEDIA}`) && isSeen(node)) {
      pictures += shareOfScreen(node) > 0.25 ? ENOUGH_PICTURES : Number(!node.matches(LARGE_MEDIA));
    }
    if (text.length + heading.length >= ENOUGH_TEXT) return { isEnough: true };
  }
  return { text, heading, hasPictures: pictures >= ENOUGH_PICTURES };
}

function isSign(node, saysWait) {
  const isText = node.nodeType === Node.TEXT_NODE;
  const element = isText ? holderOf(node) : node;
  if (isText) {
    const words = node.data.trim();
    const pattern = element.closest(HEADING) ? SURELY_SAYS_WAIT : saysWait;
    if (words.length > A_FEW_WORDS || !pattern.test(words) || element.closest(CONTROL)) return false;
  } else if (!element.matches(MARKED_AS_A_SIGN)) {
    if (!element.matches(MAY_BE_A_SIGN) || !NAMED_AS_A_SIGN.test(namesOf(element))) return false;
    if (element.matches(`body, img, ${CONTROL}`) || element.querySelector(CONTROL)) return false;
    if (element.textContent.trim().length > A_FEW_WORDS) return false;
  }
  // A spinner further down is usually the end of a feed, where it stays.
  return isSeen(element) && shareOfScreen(element) > 0;
}

function showsALoadingSign(saysWait) {
  let texts = 0;
  for (const node of ownNodes()) {
    if (isSign(node, saysWait)) return true;
    if (node.nodeType === Node.TEXT_NODE && ++texts > MOST_SIGN_TEXTS) break;
  }
  return false;
}

const spins = () =>
  animationsOf(document).some(({ effect }) => effect?.getComputedTiming().iterations === Infinity);

// A splash screen lies over the page, is opaque, and offers nothing to read or to click.
function isCovered() {
  for (let at = document.elementFromPoint(innerWidth / 2, innerHeight / 2); at; at = at.parentElement) {
    const { position, backgroundColor, backgroundImage } = getComputedStyle(at);
    if (position !== 'fixed' || shareOfScreen(at) < 0.95) continue;
    const isOpaque = (backgroundColor.startsWith('rgb(') || backgroundImage !== 'none') && isSeen(at);
    return isOpaque && at.textContent.trim().length < ENOUGH_TEXT && !at.querySelector(`a, button, ${LARGE_MEDIA}`);
  }
  return false;
}

// Returns what the page seems to lack: `everything`, a `part` that it says is loading, more `text` than its little, or
// nothing. On a page with enough text, signs are looked for only if there is something left to wait for.
function lacking(isThorough) {
  try {
    if (window.prerenderReady === true) return null;
    const { isEnough, text, heading, hasPictures } = shown();
    if (isEnough && !isThorough) return null;
    if (isCovered()) return 'everything';
    if (showsALoadingSign(isEnough ? SURELY_SAYS_WAIT : MAY_SAY_WAIT)) return isEnough ? 'part' : 'everything';
    if (isEnough || hasPictures || SAYS_MISSING.test(`${heading} ${text}`)) return null;
    return text.length < A_FEW_WORDS && (!heading || spins()) ? 'everything' : 'text';
  } catch {
    return null;
  }
}

// Some sites put off their scripts until the visitor does something. No event here can activate anything.
function actLikeAVisitor() {
  const target = document.body ?? document.documentElement;
  const send = (type, name, more) => target.dispatchEvent(new type(name, { bubbles: true, view: window, ...more }));
  try {
    // A script may ignore the first move, which browsers send unasked.
    for (const clientX of [1, 2]) {
      send(PointerEvent, 'pointermove', { clientX });
      for (const name of ['mouseover', 'mousemove']) send(MouseEvent, name, { clientX });
    }
    for (const name of ['keydown', 'keyup']) send(KeyboardEvent, name, { key: 'Shift', code: 'ShiftLeft' });
    send(WheelEvent, 'wheel');
    const touches = [new Touch({ identifier: 0, target })];
    for (const name of ['touchstart', 'touchcancel']) send(TouchEvent, name, { touches, changedTouches: touches });
    document.dispatchEvent(new Event('scroll', { bubbles: true }));
  } catch {}
}
