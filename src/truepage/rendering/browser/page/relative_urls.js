// Keeps relative URLs meaning what they did in the page, which may have tidied its address or had another encoding.
// The copy is read at its key, and as UTF-8.

const SRCSET_CANDIDATE = /([^\s,]\S*[^\s,]|[^\s,])(,+|[^,]*)/g;

const ownBase = document.querySelector('base[href]')?.getAttribute('href') ?? '';
const servedBase = URL.parse(ownBase, options.key)?.href ?? options.key;
const hasMoved = URL.parse('x', servedBase)?.href !== URL.parse('x', document.baseURI)?.href;
const isLegacyEncoded = document.characterSet !== 'UTF-8';
const loadedUrls = new Set(hasMoved ? performance.getEntriesByType('resource').map(entry => entry.name) : []);

const dependsOnPath = url => !/^\s*([#/]|[a-z][a-z\d+.-]*:|$)/i.test(url);
const wasLoaded = (url, base) => loadedUrls.has(URL.parse(url, base)?.href);

function resolvingAsBefore(element, name, url) {
  if (isLegacyEncoded && name === 'href' && /\?.*[^\0-\x7f]/.test(url) && typeof element.href === 'string') {
    return element.href;
  }
  // A sheet that came before a <base> was loaded without it, and is written after it.
  if (ownBase && name === 'href' && element.sheet?.href && element.sheet.href !== element.href) {
    return element.sheet.href;
  }
  if (!hasMoved || element.localName === 'base' || !dependsOnPath(url)) return url;
  // What was loaded before the address changed was resolved against the old one.
  const loaded = name === 'src' ? element.currentSrc : element.sheet?.href;
  return loaded || (URL.parse(url, document.baseURI)?.href ?? url);
}

// All the URLs of one text were resolved together, so the one that was loaded shows whether that was before the move.
function allResolvingAsBefore(text, replaceUrls) {
  if (!hasMoved) return text;
  let cameFirst = false;
  const moved = replaceUrls(text, url => {
    if (!dependsOnPath(url)) return null;
    cameFirst ||= wasLoaded(url, servedBase) && !wasLoaded(url, document.baseURI);
    return URL.parse(url, document.baseURI)?.href;
  });
  return cameFirst ? text : moved;
}

const replaceSrcsetUrls = (text, change) =>
  text.replace(SRCSET_CANDIDATE, (_, url, descriptor) => (change(url) ?? url) + descriptor);

const srcsetAsBefore = text => allResolvingAsBefore(text, replaceSrcsetUrls);
const cssAsBefore = text => allResolvingAsBefore(text, replaceCssUrls);
