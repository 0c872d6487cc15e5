// Notes which style sheets the page's scripts have touched, so that only those are written out from the CSSOM.

const touchedSheets = new SafeMap();
// The CSSOM can't give back a shorthand that holds var() once one of its parts is overridden.
let sourcesWithVariables = '';

const sheetsOf = document && getter(Document, 'styleSheets');

function watchStyleSheets() {
  const touch = sheet => touchedSheets.has(sheet) || touchedSheets.set(sheet, '');
  const remember = text => typeof text === 'string' && includes(text, 'var(') && (sourcesWithVariables += `${text}\n`);
  const inserted = (sheet, text) => {
    remember(text);
    touch(sheet);
    if (sheet.href && typeof text === 'string') touchedSheets.set(sheet, `${touchedSheets.get(sheet)}${text}\n`);
  };
  const { prototype } = CSSStyleSheet;
  afterCall(prototype, 'insertRule', (_, sheet, given) => inserted(sheet, given[0]));
  afterCall(prototype, 'addRule', (_, sheet, given) => inserted(sheet, `${given[0]}{${given[1]}}`));
  each(['deleteRule', 'removeRule'], name => afterCall(prototype, name, (_, sheet) => touch(sheet)));
  each(['replace', 'replaceSync'], name => afterCall(prototype, name, (_, __, given) => remember(given[0])));
  each(['cssRules', 'rules'], name => beforeGet(prototype, name, touch));
}

// `touched` is keyed by position in document.styleSheets. For a linked sheet, it holds the rules that were added.
function cssom() {
  const touched = { __proto__: null };
  if (touchedSheets.size) {
    each(sheetsOf(document), (sheet, index) => touchedSheets.has(sheet) && (touched[index] = touchedSheets.get(sheet)));
  }
  return { __proto__: null, touched, sources: sourcesWithVariables };
}
