// Keeps the page's own head, if scrolling makes it take that of what follows it, such as the next story of a feed.

// Libraries also put a title or a meta tag in the body, where the copy and the status still take it from.
const DESCRIPTIONS = `title:not(svg *), meta[name], meta[property], meta[http-equiv=refresh i],
  head > :is(link[rel~=canonical i], link[rel~=alternate i], script[type="application/ld+json" i])`;
// These say what a crawler is to do with the page.
const DIRECTIVES = `head > link[rel~=canonical i], meta[http-equiv=refresh i],
  meta:is([name=robots i], [name=googlebot i], [name^=prerender- i], [name^="render:" i])`;
// These say which page it is. One that it lacked before it was scrolled is its own, unless it is another's URL.
const NAMES = ['title:not(svg *)', 'meta[name=description i]', 'meta[name="twitter:title" i]',
  ...['title', 'description', 'url'].map(name => `meta[property="og:${name}" i]`)];

let ownHead = null;

const pathOf = url => new URL(url).pathname.replace(/\/$/, '');
const canonicalUrl = () => [...document.head.querySelectorAll('link[rel~=canonical i]')].at(-1)?.href;
const statedBy = tag => tag.getAttribute('content') ?? tag.getAttribute('href') ?? tag.textContent;
const statedByAll = selector => [...document.querySelectorAll(selector)].map(statedBy).sort().join('\n');
const hasHeading = () => Boolean(document.querySelector('h1'));

function hasMovedOn(url) {
  if (pathOf(location.href) !== pathOf(url)) return true;
  if (ownHead?.url !== url) return false;
  const { canonical, wasComplete, hadHeading, directives, names } = ownHead;
  if (canonical && pathOf(canonical) === pathOf(url) && canonicalUrl() !== canonical) return true;
  // A head that comes along with the page's content or its first heading is its own.
  if (!wasComplete || (!hadHeading && hasHeading())) return false;
  const address = !names.at(-1) && statedByAll(NAMES.at(-1));
  if (address && pathOf(URL.parse(address, url) ?? url) !== pathOf(url)) return true;
  return statedByAll(DIRECTIVES) !== directives || names.some((was, n) => was && was !== statedByAll(NAMES[n]));
}

// `url` is the page's address before it was scrolled, and `isComplete` says that it then lacked nothing.
function noteOwnHead(url, isComplete) {
  try {
    if (hasMovedOn(url)) return;
    const tags = new Map([...document.querySelectorAll(DESCRIPTIONS)].map(tag => [tag, tag.cloneNode(true)]));
    const stated = { canonical: canonicalUrl(), directives: statedByAll(DIRECTIVES), names: NAMES.map(statedByAll) };
    ownHead = { url, tags, wasComplete: isComplete, hadHeading: hasHeading(), ...stated };
  } catch {}
}

// The tags themselves are put back, not their clones, so that the shell's are still known as the shell's.
function keepOwnHead(url) {
  try {
    if (ownHead?.url !== url || !hasMovedOn(url)) return;
    for (const tag of document.querySelectorAll(DESCRIPTIONS)) if (!ownHead.tags.has(tag)) tag.remove();
    for (const [tag, was] of ownHead.tags) {
      for (const { name, value } of was.attributes) if (tag.getAttribute(name) !== value) tag.setAttribute(name, value);
      tag.replaceChildren(...was.childNodes);
      if (!tag.isConnected) document.head.append(tag);
    }
  } catch {}
}
