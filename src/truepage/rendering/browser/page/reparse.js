// Scripts can build trees that the HTML parser would take apart, such as a <div> in a <p> or a link in a link.
// This finds the wrapper that lets an element stay where it was.

const words = text => new Set(text.split(' '));

const HEADINGS = words('h1 h2 h3 h4 h5 h6');
const ENDS_PARAGRAPH = words(
  'address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption figure footer form ' +
    'h1 h2 h3 h4 h5 h6 header hgroup hr li listing main menu nav ol p pre search section summary table ul xmp',
);
const SCOPE_BOUNDARIES = words('applet caption foreignObject marquee object table td th');
const LOOKED_THROUGH_BY_ITEMS = words('address div p');
const ROW_GROUPS = words('tbody tfoot thead');
const ALLOWED_IN_TABLES = words('script style');

const TOP = { parent: '', inParagraph: false, inLink: false, inButton: false, inForm: false, item: '' };

// Returns what the parser will have open inside this element.
function inside(open, name) {
  if (SCOPE_BOUNDARIES.has(name)) return { ...TOP, parent: name, inForm: open.inForm };
  const endsItemSearch = (ENDS_PARAGRAPH.has(name) && !LOOKED_THROUGH_BY_ITEMS.has(name)) || name === 'button';
  return {
    parent: name,
    inParagraph: name === 'p' || (open.inParagraph && name !== 'button'),
    inLink: name === 'a' || open.inLink,
    inButton: name === 'button' || open.inButton,
    inForm: name === 'form' || open.inForm,
    item: itemKind(name) || (endsItemSearch ? '' : open.item),
  };
}

const itemKind = name => (name === 'li' ? 'li' : name === 'dd' || name === 'dt' ? 'dd' : '');

// Returns how deep in a table an element belongs. `depthWithin` says the same of an element's children.
function tableDepth(name) {
  if (ROW_GROUPS.has(name) || name === 'caption' || name === 'colgroup' || name === 'col') return 1;
  return name === 'tr' ? 2 : name === 'td' || name === 'th' ? 3 : 0;
}
const depthWithin = parent => (parent === 'table' ? 1 : ROW_GROUPS.has(parent) ? 2 : parent === 'tr' ? 3 : 0);
const TABLE_CHAIN = ['table', 'tbody', 'tr', 'td'];

const isTableFrame = open => depthWithin(open.parent) > 0;

// Returns the elements to put around `name`, outermost first. Text has the name ''.
function wrappersFor(open, name) {
  const wanted = tableDepth(name);
  const depth = depthWithin(open.parent);
  if (name === 'col' && open.parent === 'colgroup') return [];
  if (depth) {
    if (ALLOWED_IN_TABLES.has(name)) return [];
    if (wanted >= depth) return TABLE_CHAIN.slice(depth, wanted);
    return [...TABLE_CHAIN.slice(depth), ...TABLE_CHAIN.slice(0, wanted)];
  }
  if (wanted) return [...(open.inParagraph ? ['object'] : []), ...TABLE_CHAIN.slice(0, wanted)];
  const endsAnAncestor =
    (open.inParagraph && ENDS_PARAGRAPH.has(name)) ||
    (open.inLink && name === 'a') ||
    (open.inButton && name === 'button') ||
    (open.item && open.item === itemKind(name)) ||
    (HEADINGS.has(name) && HEADINGS.has(open.parent));
  // An <object> with nothing to load shows its children, and the parser looks for no ancestor beyond it.
  return endsAnAncestor ? ['object'] : [];
}

const wrapperTag = name => (name === 'object' ? '<object>' : `<${name} style="display:contents">`);
