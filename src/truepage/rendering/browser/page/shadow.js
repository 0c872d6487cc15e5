// Keeps the styles of shadow trees working once the trees are flattened.
//
// A selector can't be trusted after flattening, when its elements have new parents and siblings. So it is matched
// here, in the live page; the elements that it finds are marked, and the rule is written out for that mark.
//
// The cascade between trees is rebuilt in tiers, from the weakest:
//   1. `:host`, then `::slotted`, in layers, since any rule of the outer tree beats them
//   2. the document's own rules
//   3. a reset that keeps those off elements which were in a shadow tree
//   4. the shadow trees' own rules
//   5. `::part`

const MARK = 'data-tp';
const IN_SHADOW = 's';
const UNDEFINED = 'u';
const SLOT_TAG = 'tp-slot';
const LAYER_ORDER = '@layer tp-host, tp-slotted;';

const marked = mark => `[${MARK}~="${mark}"]`;
const outweighing = ids => `:not(${'#_'.repeat(ids)})`;
const SHIELDED = marked(IN_SHADOW) + outweighing(2);
const RESET = `${SHIELDED}, ${SHIELDED}::before, ${SHIELDED}::after { all: revert-layer }
@layer tp-host { :where(${SLOT_TAG}) { display: contents } }`;

const TIERS = {
  host: (selector, body) => `@layer tp-host { ${selector('')} { ${body} } }`,
  slotted: (selector, body) => `@layer tp-slotted { ${selector('')} { ${body} } }`,
  own: (selector, body) => `${selector(outweighing(3))} { ${body} }`,
  part: (selector, body) => `${selector(outweighing(6))} { ${body} }`,
};

const closedRootOf = new Map([...arguments].slice(1).map(root => [root.host, root]));
const rootOf = element => element.shadowRoot ?? closedRootOf.get(element);

const marks = new Map();

function mark(element, name) {
  marks.set(element, (marks.get(element) ?? new Set()).add(name));
}

function select(root, selector) {
  try {
    return [...root.querySelectorAll(selector)];
  } catch {
    return [];
  }
}

// Splits `name(argument)rest` into its argument and the rest.
function argumentAndRest(text) {
  let depth = 0;
  for (let index = text.indexOf('('); index < text.length; index++) {
    depth += (text[index] === '(') - (text[index] === ')');
    if (!depth) return [text.slice(text.indexOf('(') + 1, index), text.slice(index + 1)];
  }
  return ['', ''];
}

// Returns null unless the selector is made of nothing but :host, :host() and :host-context().
function hostTest(selector) {
  const tests = [];
  for (let rest = selector; rest;) {
    const [name, opens] = /^:host(?:-context)?(\()?/.exec(rest) ?? [];
    if (!name) return null;
    const [argument, after] = opens ? argumentAndRest(rest) : ['*', rest.slice(name.length)];
    const isWithin = element => !!element && (!!element.closest(argument) || isWithin(element.getRootNode().host));
    tests.push(name.includes('context') ? isWithin : host => host.matches(argument));
    rest = after;
  }
  return host => tests.every(test => test(host));
}

function partsOf(host, names) {
  const root = rootOf(host);
  if (!root) return [];
  const own = select(root, '[part]').filter(element => names.every(name => element.part.contains(name)));
  const forwarded = select(root, '[exportparts]').flatMap(inner => {
    const pairs = inner
      .getAttribute('exportparts')
      .split(',')
      .map(pair => pair.split(':').map(name => name.trim()));
    const innerNames = names.map(name => pairs.find(pair => pair.at(-1) === name)?.[0]);
    return innerNames.includes(undefined) ? [] : partsOf(inner, innerNames);
  });
  return [...own, ...forwarded];
}

// Returns what a selector finds in a tree, and what must be kept of it to give the same weight and pseudo-element.
function analyse(selector) {
  const [written, pseudo = '', ...others] = splitOutside(selector, '::');
  const subject = /(^|[\s>+~])$/.test(written) ? `${written}*` : written;
  const tail = others.map(other => `::${other}`).join('');
  const isHost = hostTest(subject);
  const find = root => (isHost ? (root.host && isHost(root.host) ? [root.host] : []) : select(root, subject));
  if (pseudo.startsWith('slotted(')) {
    const [argument] = argumentAndRest(pseudo);
    const assigned = root => find(root).flatMap(slot => slot.assignedElements?.({ flatten: true }) ?? []);
    const slotted = root => assigned(root).filter(element => element.matches(argument));
    return { tier: 'slotted', find: slotted, weight: `${subject} ${argument}`, tail };
  }
  if (pseudo.startsWith('part(')) {
    const [names, state] = argumentAndRest(pseudo);
    const parts = root => find(root).flatMap(host => partsOf(host, names.trim().split(/\s+/)));
    return { tier: 'part', find: parts, weight: subject, tail: state + tail };
  }
  return { tier: isHost ? 'host' : 'own', find, weight: subject, tail: pseudo ? `::${pseudo}${tail}` : '' };
}

// Yields a sheet's rules un-nested: one entry for each selector, or for each rule that has none, such as @keyframes.
function* flatRules(rules, base, wrap = text => text, parents = null) {
  const resolved = text => (base ? withAbsoluteUrls(text, base) : text);
  for (const rule of rules) {
    if (rule instanceof CSSImportRule) {
      const sheet = rule.styleSheet;
      if (sheet) yield* flatRules(rulesOf(sheet), sheet.href, text => wrap(withinMedia(rule, text)));
    } else if (rule instanceof CSSStyleRule || (parents && rule.style)) {
      const parent = parents?.length === 1 ? parents[0] : `:is(${parents})`;
      const written = splitOutside(rule.selectorText ?? '&', ',').map(selector => selector.trim());
      const selectors = parents ? written.map(selector => splitOutside(selector, '&').join(parent)) : written;
      for (const selector of selectors)
        yield { ...analyse(selector), wrap, body: () => resolved(declarationsOf(rule)) };
      yield* flatRules(rule.cssRules ?? [], base, wrap, selectors);
    } else if (rule instanceof CSSConditionRule) {
      yield* flatRules(rule.cssRules, base, text => wrap(`${preludeOf(rule)}{ ${text} }`), parents);
    } else if (rule instanceof CSSLayerBlockRule) {
      yield* flatRules(rule.cssRules, base, wrap, parents);
    } else if (!(rule instanceof CSSGroupingRule) && !/^@(layer|namespace)/.test(rule.cssText)) {
      yield { text: wrap(resolved(rule.cssText)) };
    }
  }
}

function rulesOf(sheet) {
  const written = sheet.href ? linkedText(sheet) : (sheet.ownerNode?.textContent ?? '');
  sources.add(written);
  return readableRules(sheet) ?? [...parsed(written).cssRules];
}

const activeSheets = root => [...root.styleSheets, ...root.adoptedStyleSheets].filter(sheet => !sheet.disabled);
const rulesOfSheet = sheet => [...flatRules(rulesOf(sheet), sheet.href, text => withinMedia(sheet, text))];

// Marks the elements of a document's shadow trees, and returns the CSS for those marks.
function shadowStyles(page, roots) {
  // Trees with the same sheets share their rules.
  const rulesBySheets = new Map();
  const sheetNames = new Map();
  const nameOf = sheet => {
    const identity = sheet.href ?? (sheet.ownerNode?.textContent.trim() || sheet);
    if (!sheetNames.has(identity)) sheetNames.set(identity, sheetNames.size);
    return `${sheetNames.get(identity)} ${sheet.cssRules?.length} ${sheet.media.mediaText}`;
  };
  let marksMade = 0;
  const apply = (rule, root) => {
    for (const element of rule.find?.(root) ?? []) mark(element, (rule.mark ??= marksMade++));
  };
  for (const root of roots) {
    for (const element of select(root, '*')) mark(element, IN_SHADOW);
    const sheets = activeSheets(root);
    const name = sheets.map(sheet => (sheet.href ? `${sheet.href} ${sheet.media.mediaText}` : nameOf(sheet))).join();
    if (!rulesBySheets.has(name)) rulesBySheets.set(name, sheets.flatMap(rulesOfSheet));
    for (const rule of rulesBySheets.get(name)) apply(rule, root);
  }

  const mentionsParts = sheet => /::part\(|@import/.test(sheet.href ? linkedText(sheet) : sheetText(sheet));
  const hasParts = roots.some(root => root.querySelector('[part]'));
  const outer = hasParts ? activeSheets(page).filter(mentionsParts).flatMap(rulesOfSheet) : [];
  const partRules = outer.filter(rule => rule.tier === 'part');
  for (const rule of partRules) apply(rule, page);

  const written = [...[...rulesBySheets.values()].flat(), ...partRules].map(rule => {
    if (rule.mark === undefined) return rule.text;
    // :is() always matches by its `*`, and takes the weight of the original selector.
    const selector = extra => `:where(${marked(rule.mark)})${extra}:is(*, ${rule.weight})${rule.tail}`;
    return rule.wrap(TIERS[rule.tier](selector, rule.body()));
  });
  return [RESET, ...new Set(written.filter(Boolean))].join('\n');
}

// With no scripts nothing is defined, so `:not(:defined) { display: none }` would hide what the page showed.
const withDefinedMarks = text => text.replace(/:defined\b/g, `:not(${marked(UNDEFINED)})`);
