// Keeps the page's own head, if scrolling makes it take that of what follows it, such as the next story of a feed.

// Libraries also put a title or a meta tag in the body, where the copy and the status still take it from.
const DESCRIPTIONS = `title:not(svg *), meta[name], meta[property], meta[http-equiv=refresh i],
  head > :is(link[rel~=canonical i], link[rel~=alternate i], script[type="application/ld+json" i])`;
// These say which page this is, and what a crawler is to do with it.
const IDENTITY = `title:not(svg *), head > link[rel~=canonical i], meta[http-equiv=refresh i],
  meta:is([name=description i], [name=robots i], [name=googlebot i], [name^=prerender- i], [name^="render:" i]),
  meta:is([property="og:title" i], [property="og:description" i], [property="og:url" i], [name="twitter:title" i])`;

let ownHead = null;

const pathOf = url => new URL(url).pathname.replace(/\/$/, '');
const canonicalUrl = () => [...document.head.querySelectorAll('link[rel~=canonical i]')].at(-1)?.href;
const statedBy = tag => tag.getAttribute('content') ?? tag.getAttribute('href') ?? tag.textContent;
const identity = () => [...document.querySelectorAll(IDENTITY)].map(statedBy).sort().join('\n');
const hasHeading = () => Boolean(document.querySelector('h1'));

function hasMovedOn(url) {
  if (pathOf(location.href) !== pathOf(url)) return true;
  if (ownHead?.url !== url) return false;
  const { canonical, wasComplete, hadHeading } = ownHead;
  if (canonical && pathOf(canonical) === pathOf(url) && canonicalUrl() !== canonical) return true;
  // A head that comes along with the page's content or its first heading is its own.
  return wasComplete && (hadHeading || !hasHeading()) && identity() !== ownHead.identity;
}

// `url` is the page's address before it was scrolled, and `isComplete` says that it then lacked nothing.
function noteOwnHead(url, isComplete) {
  try {
    if (hasMovedOn(url)) return;
    const tags = new Map([...document.querySelectorAll(DESCRIPTIONS)].map(tag => [tag, tag.cloneNode(true)]));
    const seen = { canonical: canonicalUrl(), identity: identity(), hadHeading: hasHeading() };
    ownHead = { url, tags, wasComplete: isComplete, ...seen };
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
