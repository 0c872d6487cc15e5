// Keeps the page's own head, if scrolling makes it take that of what follows it, such as the next story of a feed.

const DESCRIPTIONS = `title, meta[name], meta[property], link[rel~=canonical i], link[rel~=alternate i],
  script[type="application/ld+json" i]`;

let ownHead = null;

const pathOf = url => new URL(url).pathname.replace(/\/$/, '');
const canonicalUrl = () => [...document.head.querySelectorAll('link[rel~=canonical i]')].at(-1)?.href;

// A change at the page's own address is kept, since it may be a part of the page that has only now loaded.
function hasMovedOn(url) {
  const canonical = ownHead?.url === url && ownHead.canonical;
  const wasCanonical = canonical && pathOf(canonical) === pathOf(url);
  return pathOf(location.href) !== pathOf(url) || (wasCanonical && canonicalUrl() !== canonical);
}

// `url` is the page's address before it was scrolled.
function noteOwnHead(url) {
  try {
    if (hasMovedOn(url)) return;
    const tags = new Map([...document.head.querySelectorAll(DESCRIPTIONS)].map(tag => [tag, tag.cloneNode(true)]));
    ownHead = { url, canonical: canonicalUrl(), tags };
  } catch {}
}

// The tags themselves are put back, not their clones, so that the shell's are still known as the shell's.
function keepOwnHead(url) {
  try {
    if (ownHead?.url !== url || !hasMovedOn(url)) return;
    for (const tag of document.head.querySelectorAll(DESCRIPTIONS)) if (!ownHead.tags.has(tag)) tag.remove();
    for (const [tag, was] of ownHead.tags) {
      for (const { name, value } of was.attributes) if (tag.getAttribute(name) !== value) tag.setAttribute(name, value);
      tag.replaceChildren(...was.childNodes);
      if (!tag.isConnected) document.head.append(tag);
    }
  } catch {}
}
