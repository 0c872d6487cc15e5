// Writes an element's attributes as the snapshot should have them.

const URL_ATTRIBUTES = words('action cite data formaction href poster src xlink:href');
const SRCSET_ATTRIBUTES = words('imagesrcset srcset');
const CSS_ATTRIBUTES = words('clip-path fill filter marker-end marker-mid marker-start mask stroke style');
const HANDLER = /^on(?!(e|ce|ly|line)?$|[-_:])/i;
const WRITABLE_NAME = /^[^\s"'<>/=\0]+$/;
const VALUE_IS_NOT_SHOWN = words('button checkbox file hidden image password radio reset submit');
const ESCAPES = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', '\u00a0': '&nbsp;', '\r': '&#13;', '\0': '' };

const escapeText = text => text.replace(/[&<>\u00a0\0]/g, character => ESCAPES[character]);
const escapeValue = text => text.replace(/[&<>"\u00a0\r\0]/g, character => ESCAPES[character]);

const isScriptUrl = url => /^[\0- ]*javascript:/i.test(url.replace(/[\t\n\r]/g, ''));

// Returns what a script set as a property, and markup must state as an attribute. A null removes the attribute.
function liveState(element, name) {
  if (name === 'option') return element.closest('select') ? { selected: isChosen(element) ? '' : null } : null;
  if (name === 'img') return lazySource(element);
  if (name !== 'input') return null;
  if (element.type === 'checkbox' || element.type === 'radio') return { checked: element.checked ? '' : null };
  return VALUE_IS_NOT_SHOWN.has(element.type) || element.value === element.defaultValue
    ? null
    : { value: element.value };
}

// An image that no scroll reached, as in a carousel, gets the source that its loader would have given it.
function lazySource(image) {
  const wanted = image.getAttribute('data-src') ?? image.getAttribute('data-lazy-src');
  const hasNone = /^(data:|$)/.test(image.getAttribute('src') ?? '') && !image.srcset;
  const isWaiting = hasNone || image.getAttribute('lazy') === 'loading';
  // Braces mark a template that the loader fills in.
  if (!isWaiting || !wanted || /[{}]/.test(wanted) || isScriptUrl(wanted)) return null;
  return { src: resolvingAsBefore(image, 'data-src', wanted) };
}

const isChosen = option =>
  option.selected &&
  (option.defaultSelected || option.index > 0 || option.closest('select').multiple || option.disabled);

// In SVG, an href that is no link borrows a shape or a gradient, as url() does.
function withBareReferences(element, attribute, value) {
  if (CSS_ATTRIBUTES.has(attribute)) return withBareFragments(value);
  const borrows = attribute.endsWith('href') && element instanceof SVGElement && !(element instanceof SVGAElement);
  const at = value.indexOf('#');
  return borrows && isThisPage(value.slice(0, at)) ? value.slice(at) : value;
}

function attributesOf(element, name, changes) {
  let text = '';
  const { getAttributeNames, getAttribute } = Element.prototype;
  for (const attribute of getAttributeNames.call(element)) {
    if (changes && Object.hasOwn(changes, attribute)) continue;
    if (attribute === 'nonce' || HANDLER.test(attribute) || !WRITABLE_NAME.test(attribute)) continue;
    let value = getAttribute.call(element, attribute) ?? element.getAttributeNS(null, attribute) ?? '';
    const mayNameThisPage = value.includes('#') && element.ownerDocument === document;
    if (mayNameThisPage) value = withBareReferences(element, attribute, value);
    if (URL_ATTRIBUTES.has(attribute)) {
      if (!isScriptUrl(value)) value = resolvingAsBefore(element, attribute, value);
      else if (name === 'a') value = '#';
      else continue;
    } else if (hasMoved && CSS_ATTRIBUTES.has(attribute)) value = cssAsBefore(value);
    else if (hasMoved && SRCSET_ATTRIBUTES.has(attribute)) value = srcsetAsBefore(value);
    text += ` ${attribute}="${escapeValue(value)}"`;
  }
  for (const attribute in changes) {
    if (changes[attribute] !== null) text += ` ${attribute}="${escapeValue(changes[attribute])}"`;
  }
  return text;
}
