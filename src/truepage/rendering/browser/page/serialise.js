// Writes the page as HTML that needs no script. The live DOM is only read.

const HTML = 'http://www.w3.org/1999/xhtml';
const VOID = words(
  'area base basefont bgsound br col embed frame hr img input keygen link meta param source track wbr',
);
// A person with scripts on never sees these.
const UNSEEN = words('noembed noframes noscript template');
const HEAD_CONTENT = words('base link meta script style title');
const HOLDS_HTML = words('annotation-xml desc foreignObject mi mn mo ms mtext title');
const RENAMED = { __proto__: null, plaintext: 'pre', xmp: 'pre', slot: SLOT_TAG };
const STATUS_TAGS = words('prerender-header prerender-status-code render:header render:status_code');
const STALE_PRAGMAS = words('content-security-policy content-security-policy-report-only content-type');
const JSON_TYPE = /^\s*application\/([\w.-]+\+)?json\s*(;|$)/i;
const TOO_LARGE = Symbol();
// Googlebot reads only this many bytes of a page.
const CRAWLED_BYTES = 2_000_000;
// So little style text is not what keeps content from being read.
const HARMLESS_STYLE_BYTES = 100_000;
// Such a rule applies to the element that its <style> stands in.
const SCOPED_TO_PARENT = /@scope\s*(\{|to\b)/i;

// A form's controls shadow its properties: <input name="firstChild"> would be form.firstChild.
const native = (type, name) => Function.prototype.call.bind(Object.getOwnPropertyDescriptor(type.prototype, name).get);
const typeOf = native(Node, 'nodeType');
const firstChildOf = native(Node, 'firstChild');
const nextSiblingOf = native(Node, 'nextSibling');
const nameOf = native(Element, 'localName');
const namespaceOf = native(Element, 'namespaceURI');

const tags = [];
let size = 0;

function counted(text) {
  if ((size += text.length) > options.limit) throw TOO_LARGE;
  return text;
}

function childrenOf(parent) {
  const children = [];
  for (let child = firstChildOf(parent); child; child = nextSiblingOf(child)) children.push(child);
  return children;
}

function shadowRootsIn(tree, roots = []) {
  for (const element of tree.querySelectorAll('*')) {
    const root = rootOf(element);
    if (root?.host === element) shadowRootsIn(root, (roots.push(root), roots));
  }
  return roots;
}

const isSheet = node => node.matches?.('style, link[rel~=stylesheet i]');

class Writer {
  // The style sheets after the first `sheetsInPlace` are written at the end of the body, in the same order.
  constructor(page, sheetsInPlace = Infinity) {
    this.page = page;
    this.sheetsInPlace = sheetsInPlace;
    this.sheets = [];
    const roots = shadowRootsIn(page);
    this.shadowCss = roots.length ? shadowStyles(page, roots) : '';
    const elements = select(page, ':defined').filter(element => nameOf(element).includes('-') || isExtended(element));
    this.hasCustomElements = elements.some(element => namespaceOf(element) === HTML);
    if (this.hasCustomElements) for (const element of select(page, ':not(:defined)')) mark(element, UNDEFINED);
    const adopted = page.adoptedStyleSheets.filter(sheet => !sheet.disabled);
    this.lastCss = [...adopted.map(sheet => withinMedia(sheet, sheetText(sheet))), this.shadowCss].join('\n').trim();
    // Adopted sheets come after all others in the cascade.
    this.lastCssIn = adopted.length && page.querySelector('body :is(style, link[rel~=stylesheet i])') ? 'body' : 'head';
  }

  document() {
    const top = childrenOf(this.page).filter(
      node => typeOf(node) !== Node.COMMENT_NODE || !node.data.startsWith('?xml'),
    );
    const { doctype } = this.page;
    const preamble =
      !doctype && this.page.compatMode === 'CSS1Compat' && this.page === document ? '<!DOCTYPE html>' : '';
    return preamble + top.map(node => (node === doctype ? this.doctype(node) : this.node(node, TOP))).join('');
  }

  doctype({ name, publicId, systemId }) {
    const quoted = id => (id.includes('"') ? ` '${id}'` : ` "${id}"`);
    const ids =
      (publicId ? ` PUBLIC${quoted(publicId)}` : systemId ? ' SYSTEM' : '') + (systemId ? quoted(systemId) : '');
    // The DOM forgets the junk that made a doctype select quirks mode.
    return `<!DOCTYPE ${name}${ids || (name === 'html' && this.page.compatMode === 'BackCompat' ? ' quirks' : '')}>`;
  }

  nodes(nodes, open) {
    let text = '';
    for (const node of nodes) text += this.node(node, open);
    return text;
  }

  node(node, open) {
    switch (typeOf(node)) {
      case Node.ELEMENT_NODE:
        return this.element(node, open);
      case Node.TEXT_NODE:
      case Node.CDATA_SECTION_NODE: {
        const text = escapeText(counted(node.data));
        return isTableFrame(open) && /\S/.test(text) ? this.wrapped(open, '', () => text) : text;
      }
      case Node.COMMENT_NODE:
        // Lit numbers its markers at random, and the same page must give the same bytes.
        return /^-?>|--!?>|<!-|^\?lit\$/.test(node.data) ? '' : counted(`<!--${node.data}-->`);
      default:
        return '';
    }
  }

  wrapped(open, name, write) {
    const wrappers = wrappersFor(open, name);
    if (!wrappers.length) return write(open);
    const inner = write(wrappers.reduce(inside, open));
    return wrappers.map(wrapperTag).join('') + inner + wrappers.reduce((ends, tag) => `</${tag}>${ends}`, '');
  }

  element(element, open) {
    const name = nameOf(element);
    const isHtml = namespaceOf(element) === HTML;
    if (name === 'script') return isHtml && !open.isForeign ? this.script(element) : '';
    if (name === 'style') return this.sheet(open, at => this.style(element, at));
    if (UNSEEN.has(name)) return '';
    if (name === 'slot' && isHtml) {
      const isStyled = marks.get(element)?.size > 1 || element.hasAttribute('style') || element.hidden;
      const mayStay = isStyled && !isTableFrame(open) && !open.isForeign && open.parent !== 'select';
      if (!mayStay) return this.nodes(this.contentOf(element, name), open);
    }
    // Nothing of the wrong namespace is drawn, and the parser would misread all that follows it.
    if (isHtml ? open.isForeign : !open.isForeign && name !== 'svg' && name !== 'math') return '';
    if (!isHtml)
      return this.wrapped(open, open.isForeign ? 'svg' : name, at => this.tag(element, name, name, at, false));
    // An empty tag stays behind, since selectors such as :first-child count it.
    if (metadata.moved.has(element) && !open.isHead) return this.wrapped(open, 'meta', () => '<meta>');
    if (name === 'meta' && !this.keepsMeta(element)) return '';
    if (name === 'link')
      return isSheet(element) ? this.sheet(open, at => this.link(element, at)) : this.link(element, open);
    const isMisplaced = (name === 'form' && open.inForm) || (name === 'body' && open.parent !== 'html');
    const written = isMisplaced ? 'div' : (RENAMED[name] ?? name);
    return this.wrapped(open, written, at => this.tag(element, name, written, at, true));
  }

  tag(element, name, written, open, isHtml) {
    let changes = isHtml ? (name === 'iframe' ? this.frame(element) : liveState(element, name)) : null;
    if (marks.has(element)) changes = { ...changes, [MARK]: [...marks.get(element)].join(' ') };
    const start = counted(`<${written}${attributesOf(element, name, changes)}>`);
    if (isHtml && VOID.has(name)) return start;
    const within = inside(open, written);
    within.isForeign = !isHtml && !HOLDS_HTML.has(name);
    let content = isHtml ? this.specialContent(element, name, within) : null;
    content ??= this.nodes(this.contentOf(element, name), within);
    if (name === this.lastCssIn && this.lastCss) content += this.sheet(TOP, () => this.styleTag('', this.lastCss));
    if (element === this.page.body) content += this.postponedSheets();
    // The parser drops a newline that follows these tags.
    if (content[0] === '\n' && (written === 'pre' || written === 'textarea' || written === 'listing'))
      content = `\n${content}`;
    return `${start}${content}</${written}>`;
  }

  contentOf(element, name) {
    const assigned = name === 'slot' ? element.assignedNodes?.() : null;
    return assigned?.length ? assigned : childrenOf((name !== 'form' && rootOf(element)) || element);
  }

  specialContent(element, name, within) {
    if (name === 'head') return this.head(element, { ...within, isHead: true });
    if (name === 'textarea') return escapeText(counted(element.value));
    if (name === 'title') return escapeText(counted(element.textContent));
    return name === 'iframe' ? '' : null;
  }

  head(head, open) {
    // Any other content would end the head early, and take the canonical link out of it.
    const belongs = node =>
      typeOf(node) === Node.ELEMENT_NODE
        ? HEAD_CONTENT.has(nameOf(node))
        : typeOf(node) !== Node.TEXT_NODE || !/[^ \t\n]/.test(node.data);
    const children = childrenOf(head).filter(belongs);
    const nodes = head === document.head ? metadata.headContent(children) : children;
    // Some crawlers read only the start of a page, so the metadata goes before all that may be long.
    const { short = [], data = [], sheets = [] } = Object.groupBy(nodes, node =>
      isSheet(node) ? 'sheets' : node.localName === 'script' ? 'data' : 'short',
    );
    const layers = this.shadowCss ? this.styleTag('', LAYER_ORDER) : '';
    return `<meta charset="utf-8">${this.nodes([...short, ...data], open)}${layers}${this.nodes(sheets, open)}`;
  }

  sheet(open, write) {
    const stays = this.sheets.length < this.sheetsInPlace;
    const text = write(stays ? open : TOP);
    this.sheets.push(text);
    if (stays) return text;
    return text && !open.isHead && open !== TOP ? '<style></style>' : '';
  }

  postponedSheets() {
    const text = this.sheets.slice(this.sheetsInPlace).join('');
    this.sheetsInPlace = Infinity;
    return text;
  }

  keepsMeta(meta) {
    const name = meta.name.trim().toLowerCase();
    const pragma = meta.httpEquiv.trim().toLowerCase();
    if (this.page === document && (STATUS_TAGS.has(name) || pragma === 'refresh')) {
      tags.push([pragma === 'refresh' ? pragma : name, meta.content.toWellFormed()]);
    }
    if (pragma === 'refresh') return /^[\d.\s]+[;, ]\s*\S/.test(meta.content) && parseInt(meta.content) > 2;
    return !STATUS_TAGS.has(name) && !STALE_PRAGMAS.has(pragma) && !meta.hasAttribute('charset');
  }

  script(script) {
    if (!JSON_TYPE.test(script.type)) return '';
    const json = script.textContent.replace(/<(?=\/?script)/gi, '\\u003c');
    return counted(`<script${attributesOf(script, 'script', null)}>${json}</script>`);
  }

  styleTag(attributes, css, open = TOP) {
    const portable = cssAsBefore(this.page === document ? withBareFragments(css) : css);
    const text = this.hasCustomElements ? withDefinedMarks(portable) : portable;
    return counted(
      `<style${attributes}>${open.isForeign ? escapeText(text) : text.replace(/<\/(?=style)/gi, '<\\/')}</style>`,
    );
  }

  style(style, open) {
    // A <style> with no sheet is not CSS, or the page's own policy refused it.
    if (marks.get(style)?.has(IN_SHADOW) || style.sheet?.disabled || (!style.sheet && this.page.defaultView)) return '';
    return this.styleTag(attributesOf(style, 'style', null), changedText(style) ?? style.textContent, open);
  }

  link(link, open) {
    const { relList, sheet } = link;
    const isPreload = relList.contains('preload') || relList.contains('prefetch');
    const loadsScript = /^(script|\w*worker)$/i.test(link.getAttribute('as')) || /\.m?js([?#]|$)/.test(link.href);
    if (relList.contains('modulepreload') || (isPreload && loadsScript)) return '';
    if (sheet && (marks.get(link)?.has(IN_SHADOW) || (sheet.disabled && !relList.contains('alternate')))) return '';
    const plain = () => this.wrapped(open, 'link', at => this.tag(link, 'link', 'link', at, true));
    if (!sheet) return plain();
    const isLocal = link.href.startsWith('blob:');
    const text = isLocal ? sheetText(sheet) : this.hasCustomElements ? linkedText(sheet) : '';
    const isInlined = isLocal || text.includes(':defined');
    const css = withAbsoluteUrls(
      isLocal ? text : (isInlined ? text : '') + (touchedSheets.get(sheet) ?? ''),
      sheet.href,
    );
    const media = link.media ? ` media="${escapeValue(link.media)}"` : '';
    return (isInlined ? '' : plain()) + (css && this.styleTag(media, css));
  }

  // A frame whose document came from the page is written out too, or else kept from running its scripts.
  frame(frame) {
    const inner = frame.contentDocument;
    const isInline = frame.hasAttribute('srcdoc');
    const wasWritten = !/^https?:/.test(frame.src) && inner?.body?.hasChildNodes();
    if (inner && (isInline || wasWritten)) return { src: null, srcdoc: new Writer(inner).document() };
    return isInline || frame.src.startsWith('data:') ? { sandbox: '' } : null;
  }
}

const isExtended = element => Element.prototype.hasAttribute.call(element, 'is');

const bytesIn = text => new TextEncoder().encode(text).length;

// Returns how many sheets can stay ahead of the content without pushing it past what is crawled.
function sheetsThatFit(html, sheets) {
  // No character takes more than three bytes.
  if (3 * html.length <= CRAWLED_BYTES || document.body?.localName !== 'body') return sheets.length;
  const sizes = sheets.map(bytesIn);
  const content = bytesIn(html) - sizes.reduce((sum, bytes) => sum + bytes, 0);
  let room = Math.max(CRAWLED_BYTES - content, HARMLESS_STYLE_BYTES);
  const fitting = sizes.findIndex(bytes => (room -= bytes) < 0);
  return fitting < 0 ? sheets.length : Math.max(fitting, sheets.findLastIndex(text => SCOPED_TO_PARENT.test(text)) + 1);
}

function written() {
  const writer = new Writer(document);
  if (document.body) markLooks(document.body, writer);
  const html = writer.document();
  const inPlace = sheetsThatFit(html, writer.sheets);
  if (inPlace === writer.sheets.length) return html;
  size = tags.length = 0;
  return new Writer(document, inPlace).document();
}

const metadata = new Metadata();

try {
  const html = written().toWellFormed();
  return { html, tags, url: location.href, base: document.baseURI, sheetsWanted: [...sheetsWanted] };
} catch (error) {
  if (error === TOO_LARGE) return { tooLarge: true };
  throw error;
}
