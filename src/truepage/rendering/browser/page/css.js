// Writes style sheets as text that means the same in the snapshot as they did in the page.

const STRING = String.raw`"(?:[^"\\\n]|\\[^])*"|'(?:[^'\\\n]|\\[^])*'`;
const CSS_URL = new RegExp(
  String.raw`/\*[^]*?\*/|(url\(\s*|@import\s*(?=["']))(${STRING}|(?:[^\s)"'\\]|\\[^])*)|${STRING}`,
  'gi',
);
const LOST_VALUE = /(?<![\w-])(?!--)[\w-]+: (?: ?!important)?;/;

// `change` returns nothing for a URL that is to stay as it was written.
function replaceCssUrls(text, change) {
  return text.replace(CSS_URL, (whole, opening, written) => {
    const url = written?.replace(/^["']|["']$/g, '').replace(/\\([^\da-f])/gi, '$1');
    const changed = opening && url && change(url);
    return changed ? `${opening}"${changed.replaceAll('\\', '%5C')}"` : whole;
  });
}

// A reference into the page itself, such as url(#gradient), stays bare.
const withAbsoluteUrls = (text, base) =>
  replaceCssUrls(text, url => (/^(#|[a-z][a-z\d+.-]*:)/i.test(url) ? null : URL.parse(url, base)?.href));

const BEFORE_FRAGMENT = /(url\(\s*)("[^"#\n]{1,2048}|'[^'#\n]{1,2048}|[^\s"'()#]{1,2048})(?=#)/gi;
const ownAddresses = [location.href, options.key].map(address => address.split('#')[0]);
const isThisPage = address => ownAddresses.includes(URL.parse(address, document.baseURI)?.href);

// Turns url(/this/page#gradient) into url(#gradient), since the copy also answers for other spellings of its URL.
function withBareFragments(text) {
  return text.replace(BEFORE_FRAGMENT, (whole, opening, written) => {
    const [, quote, address] = /^(["']?)([^]*)/.exec(written);
    return isThisPage(address.replace(/\\([^\da-f])/gi, '$1')) ? opening + quote : whole;
  });
}

function parsed(text) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(text);
  return sheet;
}

function readableRules(sheet) {
  try {
    return [...sheet.cssRules];
  } catch {
    return null;
  }
}

// These hold the texts that sheets were made from, and their declarations, keyed by what the CSSOM makes of each.
const sources = new Set([options.cssom.sources]);
const authored = new Map();

function authoredDeclarations(rule) {
  for (const source of sources) {
    for (const piece of source.replace(/\/\*[^]*?\*\//g, '').split('}')) {
      const [declarations, selector] = piece.split('{').reverse();
      if (selector === undefined || !declarations.includes('var(')) continue;
      const again = parsed(`${selector.split(';').at(-1)}{${declarations}}`).cssRules[0];
      if (again?.style) authored.set(`${again.selectorText}{${again.style.cssText}`, declarations);
    }
  }
  sources.clear();
  return authored.get(`${rule.selectorText}{${rule.style.cssText}`);
}

function declarationsOf(rule) {
  const text = rule.style.cssText;
  return LOST_VALUE.test(text) ? (authoredDeclarations(rule) ?? text) : text;
}

const preludeOf = rule => rule.cssText.slice(0, rule.cssText.indexOf('{'));

function ruleText(rule) {
  const text = rule.cssText;
  if (!rule.cssRules || !LOST_VALUE.test(text)) return text;
  const inner = [...rule.cssRules].map(ruleText).join('\n');
  return rule instanceof CSSStyleRule
    ? `${rule.selectorText} { ${declarationsOf(rule)}; ${inner} }`
    : `${preludeOf(rule)}{ ${inner} }`;
}

const sheetText = sheet => (readableRules(sheet) ?? []).map(ruleText).join('\n');

const withinMedia = (sheet, text) => (sheet.media.length ? `@media ${sheet.media.mediaText} {\n${text}\n}` : text);

const touchedSheets = new Map(
  Object.entries(options.cssom.touched).map(([index, added]) => [document.styleSheets[index], added]),
);

// Returns the text of a <style>, or null if what was written in it is still right.
function changedText(element) {
  const { sheet, textContent: written } = element;
  const isUnwatched = element.ownerDocument !== document && !written.trim();
  if (!sheet || !(touchedSheets.has(sheet) || isUnwatched)) return null;
  sources.add(written);
  const text = sheetText(sheet);
  return text === sheetText(parsed(written)) ? null : text;
}

// These linked sheets are needed as they were written. The renderer supplies them on a second pass.
const sheetsWanted = new Set();

function linkedText(sheet) {
  if (!options.sheets) sheetsWanted.add(sheet.href);
  return options.sheets?.[sheet.href] ?? (options.sheets ? sheetText(sheet) : '');
}

// Splits at the separators that are outside all brackets and strings.
function splitOutside(text, separator) {
  const parts = [];
  let depth = 0;
  let start = 0;
  for (const { 0: token, index } of text.matchAll(new RegExp(String.raw`\\[^]|${STRING}|[()[\]]|${separator}`, 'g'))) {
    if ('(['.includes(token)) depth++;
    else if (')]'.includes(token)) depth--;
    else if (token === separator && !depth) {
      parts.push(text.slice(start, index));
      start = index + token.length;
    }
  }
  return [...parts, text.slice(start)];
}
