// Says whether the page has only gained content since `watchChanges`, and can put the document back as it was.

const HEAD_FACTS = 'title:not(svg *), base, meta, link:is([rel~=canonical i], [rel~=alternate i])';
const NEVER_DRAWN = 'script, style, link';
const NOTICE = `dialog, [popover], [aria-modal=true], [role=dialog], [role=alertdialog], [role=alert], [role=status],
  [role=log], [role=timer], [role=tooltip]`;
const NAMED_AS_A_NOTICE =
  /cookie|consent|modal|pop.?up|toast|snackbar|newsletter|subscri|noti[cf]|alert|banner|\bchat/i;
const NOTICE_WORDS = `sessi|(sign|log)[a-z]* ?(in|out|up)\\b|still there|inactiv|\\bidle|timed? ?out|
  taking longer|try again|redirect|refresh|reload|ad.?block|cookies|subscribe|newsletter|
  could ?n.t|failed|error|unavailable|sorry|went wrong|offline|free articles|
  sitzung|abgelaufen|abgemeldet|sesión|sessão|expir|déconnect`.replace(/\n */g, '');
const NAMED_AS_CONTENT = /review|rating|recommend|related|comment|price|stock|description/i;
const VEILS = ['filter', 'opacity', 'mask-image', 'max-height', 'overflow', 'pointer-events'];

let changes = [];
let changeObserver = null;
let accepted = null;
let samples = [];

const parentOf = node => node.parentNode?.host ?? node.parentElement;
const withAncestors = node => (node ? [node, ...withAncestors(parentOf(node))] : []);
const linesIn = text => text.match(/\S(.*\S)?/g) ?? [];

function elementsIn(node) {
  const all = [...(dom.isElement(node) ? [node] : []), ...(node.querySelectorAll?.('*') ?? [])];
  return all.flatMap(one => (shadowRoots.has(one) ? [one, ...elementsIn(shadowRoots.get(one))] : one));
}

// A paywall or a pop-up may blur or clip the page by a style rule alone.
function veilsOver(samples) {
  const styles = samples.flatMap(withAncestors).map(element => getComputedStyle(element));
  return styles.flatMap(style => VEILS.map(name => style.getPropertyValue(name))).join();
}

// Rules that a script inserts are in no mutation record, so they can't be taken back.
function rulesInserted() {
  const sheets = [...touchedSheets.keys()].filter(sheet => sheet.ownerNode?.isConnected);
  const sizes = sheets.map(sheet => (sheet.href ? touchedSheets.get(sheet) : sheet.cssRules).length);
  return [document.adoptedStyleSheets.length, ...sizes].join();
}

function appearance() {
  const parts = [document.body, ...[...shadowRoots.values()].flatMap(root => [...root.children])];
  return {
    lines: parts.flatMap(part => (part.checkVisibility() ? linesIn(part.innerText ?? '') : [])),
    url: location.href,
    head: [...document.querySelectorAll(HEAD_FACTS)].map(tag => tag.outerHTML).sort().join(),
    data: [...document.querySelectorAll('script[type="application/ld+json" i]')].map(statedBy),
    roots: shadowRoots.size,
    veils: veilsOver(samples),
    rules: rulesInserted(),
  };
}

function watchChanges() {
  if (accepted) return;
  changeObserver ??= new MutationObserver(records => (changes = changes.concat(records)));
  const all = { subtree: true, childList: true, attributeOldValue: true, characterDataOldValue: true };
  for (const tree of [document, ...shadowRoots.values()]) changeObserver.observe(tree, all);
  const isProse = paragraph => paragraph.textContent.length > A_FEW_WORDS;
  const prose = [...ownPart().querySelectorAll('p')].filter(isProse);
  samples = [document.querySelector('h1') ?? ownPart(), prose[0], prose.at(-1)];
  accepted = appearance();
}

const changesSoFar = () => (changes = changes.concat(changeObserver.takeRecords()));
const newShadowRoots = () => [...shadowRoots.values()].slice(accepted.roots);
const isUnchanged = () => !changesSoFar().length && !newShadowRoots().length && location.href === accepted.url;

function acceptChanges() {
  if (isUnchanged()) return;
  changeObserver.disconnect();
  [changes, accepted] = [[], null];
}

function undo({ type, target, oldValue, attributeName, attributeNamespace, addedNodes, removedNodes, nextSibling }) {
  if (type === 'characterData') target.data = oldValue;
  for (const node of addedNodes) if (node.parentNode === target) node.remove();
  for (const node of removedNodes) target.insertBefore(node, nextSibling);
  if (type !== 'attributes') return;
  // A style that a script has set is no attribute until it is read.
  const attribute =
    target.getAttributeNode(attributeName) ?? target.getAttributeNodeNS(attributeNamespace, attributeName);
  if (oldValue === null) attribute && target.removeAttributeNode(attribute);
  else if (attribute) attribute.value = oldValue;
  else target.setAttribute(attributeName, oldValue);
}

// Returns whether the page is now as it was.
function undoChanges() {
  if (isUnchanged()) return true;
  changes.reverse().forEach(undo);
  changeObserver.takeRecords();
  changes = [];
  if (newShadowRoots().some(root => root.host.isConnected)) return false;
  accepted.roots = shadowRoots.size;
  skipAnimations();
  return JSON.stringify(appearance()) === JSON.stringify(accepted);
}

// Returns the words that are new in each line, or null if any old word has gone. "Loading…" may go.
function wordsGained(before, after) {
  const wordsOf = lines => lines.filter(line => !SURELY_SAYS_WAIT.test(line)).map(line => line.split(/\s+/));
  const old = wordsOf(before).flat();
  let found = 0;
  const isNew = word => word !== old[found] || !++found;
  const gained = wordsOf(after).map(words => words.filter(isNew).join(' '));
  return found < old.length ? null : gained.filter(Boolean);
}

// What is placed within a new box, as a badge is on a card, is part of that box.
function floats(element, isNew) {
  const { position } = getComputedStyle(element);
  const box = position === 'absolute' && element.offsetParent;
  return position === 'fixed' || element.matches(NOTICE) || (box && !(isNew(box) && box.offsetHeight));
}

// An app's frame may be fixed or have any name, so what holds the page's heading doesn't count.
function isInANotice(node, heading) {
  const boxes = withAncestors(node).filter(at => dom.isElement(at) && !at.contains(heading));
  const isPlaced = box => ['fixed', 'absolute'].includes(getComputedStyle(box).position);
  const isMarked = box => box.matches(`${NOTICE}, [aria-live=polite], [aria-live=assertive]`);
  const isAbove = heading.compareDocumentPosition(node) === Node.DOCUMENT_POSITION_PRECEDING;
  return isAbove || boxes.some(box => isMarked(box) || NAMED_AS_A_NOTICE.test(namesOf(box)) || isPlaced(box));
}

// `drawn` has the top node of each new part of the body.
function additions() {
  const inserted = changesSoFar().flatMap(record => [...record.addedNodes]);
  const all = new Set([...inserted, ...newShadowRoots().flatMap(root => [...root.childNodes])]);
  const isNew = node => withAncestors(node).some(at => all.has(at));
  const tops = [...all].filter(node => node.isConnected && !isNew(parentOf(node)));
  const drawn = tops.filter(node => !node.matches?.(NEVER_DRAWN) && !document.head.contains(node));
  const heading = document.querySelector('h1') ?? ownPart();
  const floating = drawn.flatMap(elementsIn).filter(element => floats(element, isNew));
  return { isNew, drawn, notices: new Set([...drawn.filter(node => isInANotice(node, heading)), ...floating]) };
}

function hasNewText() {
  const { drawn, notices } = additions();
  const nodes = [...drawn, ...drawn.flatMap(elementsIn).flatMap(element => [...element.childNodes])];
  const texts = nodes.filter(node => node.nodeType === Node.TEXT_NODE && node.data.trim());
  return texts.some(text => !withAncestors(text).some(at => notices.has(at)));
}

// A slide, a pop-up or a paywall changes an element that was there. Only a placeholder may change, or be hidden.
function altersWhatWasThere(added, isNew) {
  const holders = new Set(added.flatMap(withAncestors));
  const isLost = one => one.matches('img') && !isNew(one) && ![...document.images].some(({ src }) => src === one.src);
  const isOldText = node => node.nodeType === Node.TEXT_NODE && node.data.trim() && !isNew(node);
  const hasOldContent = one => !isNew(one) && (one.matches('img') || [...one.childNodes].some(isOldText));
  const seen = new Map();
  return changes.some(({ type, target, attributeName: name, oldValue, removedNodes }) => {
    if (!target.isConnected || isNew(target)) return false;
    if (type !== 'attributes') return [...removedNodes].flatMap(elementsIn).some(isLost);
    const names = seen.get(target) ?? new Set();
    if (names.has(name) || target.matches(NEVER_DRAWN)) return false;
    seen.set(target, names.add(name));
    const absent = name === 'class' || name === 'style' ? '' : null;
    if ((oldValue ?? absent) === (target.getAttribute(name) ?? absent)) return false;
    if (holders.has(target)) return [target, ...target.querySelectorAll('*')].some(hasOldContent);
    return target.checkVisibility() || target.matches('img, :has(img)');
  });
}

// A few words may be a notice with no markup to say so. One line is content only in a place that is named for it.
function isContent(lines, added) {
  const text = lines.join(' ');
  const shown = added.filter(node => isSeen(dom.isElement(node) ? node : parentOf(node)) && !(node instanceof Comment));
  if (!shown.length || shown.flatMap(elementsIn).some(one => one.matches('input[type=password]'))) return false;
  const isLong = text.length >= ENOUGH_TEXT;
  if (new RegExp(NOTICE_WORDS, 'i').test(isLong ? lines[0] : text)) return false;
  const places = shown.flatMap(node => [node, parentOf(node)]).filter(node => dom.isElement(node));
  return isLong || lines.length > 1 || places.some(place => NAMED_AS_CONTENT.test(namesOf(place)));
}

// Returns `gained`, `same` or `harm`. Pop-ups that came along with content are taken out.
function judgeChanges() {
  if (isUnchanged()) return 'same';
  const { isNew, drawn, notices } = additions();
  for (const notice of notices) notice.remove();
  const added = drawn.filter(node => node.isConnected);
  const { lines, url, head, data, veils } = appearance();
  const isThePage = url === accepted.url && head === accepted.head && accepted.data.every(one => data.includes(one));
  const gained = wordsGained(accepted.lines, lines);
  if (!isThePage || !gained || veils !== accepted.veils || altersWhatWasThere(added, isNew)) return 'harm';
  if (gained.length) return isContent(gained, added) && lacking(true) !== 'everything' ? 'gained' : 'harm';
  if (notices.size) return 'harm';
  return data.length > accepted.data.length ? 'gained' : 'same';
}
