// On a 200 by 200 grid, standing on y = 160. shop.css colours the classes from the glaze around them.

const DRAWINGS = {
  kettle: `
    <path class="line" stroke-width="7" d="M68 146c-30 0-18-34-26-54-3-8-8-11-16-11"/>
    <path class="wood-line" stroke-width="9" d="M130 88l24-5q6-1 8 5l11 38"/>
    <circle class="wood" cx="104" cy="64" r="7"/><path class="dark" d="M80 80q24-18 48 0z"/>
    <path d="M76 79h56l16 72q2 9-8 9H68q-10 0-8-9z"/><path class="shine" d="M84 92l-10 50"/>`,
  casserole: `
    <rect class="dark" x="24" y="106" width="152" height="10" rx="5"/>
    <path d="M40 100h120v36q0 24-24 24H64q-24 0-24-24z"/>
    <path class="wood" d="M96 78v-7h-6q-4-7 4-7h12q8 0 4 7h-6v7z"/><path d="M42 96q10-20 58-20t58 20z"/>
    <rect class="dark" x="36" y="94" width="128" height="8" rx="4"/><path class="shine" d="M53 114v18q0 12 10 15"/>`,
  mug: `
    <path class="steam" d="M82 68q-7-8 0-15t0-15M104 68q-7-8 0-15t0-15"/>
    <path class="line" stroke-width="10" d="M128 98h8c26 0 26 40 0 40h-8"/>
    <path d="M56 80h74v64H56z"/><path class="cream" d="M56 143h74q0 17-16 17H72q-16 0-16-17z"/>
    <rect class="dark" x="54" y="78" width="78" height="6" rx="3"/><path class="shine" d="M68 95v36"/>`,
  moka: `
    <path class="wood-line" stroke-width="9" d="M128 64h16q6 0 7 6l4 30"/><circle class="wood" cx="98" cy="40" r="6"/>
    <path class="dark" d="M66 58l32-14 32 14z"/><path d="M52 57h80l-11 49H76l-8-32zM76 114h45l12 46H64z"/>
    <path class="dark" d="M112 57h20l-11 49h-13zM108 114h13l12 46h-20z"/>
    <rect class="cream" x="74" y="104" width="49" height="11" rx="2"/><path class="shine" d="M82 68l4 27M84 125l-5 25"/>`,
  jug: `
    <path class="line" stroke-width="9" d="M118 64c42-6 44 50 12 60"/>
    <path d="M58 44q34 8 64 2c-8 36 16 48 16 82q0 32-24 32H84q-24 0-24-32c0-36 28-52-2-84z"/>
    <path class="cream" d="M60 132h78q-2 28-24 28H84q-22 0-24-28z"/><path class="shine" d="M84 88q-10 16-11 32"/>`,
  mill: `
    <circle class="wood" cx="100" cy="32" r="5"/><ellipse cx="100" cy="54" rx="21" ry="19"/>
    <path d="M82 76h36c-14 34 6 50 6 76H76c0-26 20-42 6-76z"/><rect class="wood" x="80" y="69" width="40" height="8" rx="4"/>
    <rect class="dark" x="72" y="149" width="56" height="11" rx="4"/><path class="shine" d="M93 104q-1 16-6 34M89 53q1-6 6-8"/>
    <circle class="dark" cx="142" cy="157" r="3"/><circle class="dark" cx="152" cy="157" r="3"/>`,
  teapot: `
    <path class="line" stroke-width="9" d="M140 96c40-12 40 42 2 40"/><path class="dark" d="M62 142c-28-4-22-36-40-50h15c12 8 12 20 25 20z"/>
    <circle class="wood" cx="102" cy="62" r="7"/><path class="dark" d="M76 82q26-28 52 0z"/>
    <path d="M78 80h48c34 20 32 62 4 80H74c-28-18-30-60 4-80z"/><path class="shine" d="M78 97q-13 14-10 32"/>`,
  bowls: `
    <path class="dark" d="M62 76h76c0 50-76 50-76 0z"/><path class="cream" d="M48 93h104c0 60-104 60-104 0z"/>
    <rect class="dark" x="78" y="152" width="44" height="8" rx="3"/>
    <path d="M32 112h136q-6 43-52 43H84q-46 0-52-43z"/><path class="shine" d="M48 123q7 16 22 20"/>`,
  saucepan: `
    <path class="wood-line" stroke-width="10" d="M122 116l54-12"/><circle class="wood" cx="76" cy="82" r="7"/>
    <path d="M30 102q46-28 92 0zM28 104h96v40q0 16-16 16H44q-16 0-16-16z"/>
    <rect class="dark" x="24" y="100" width="104" height="7" rx="3.5"/><path class="shine" d="M41 118v26"/>`,
  dripper: `
    <path class="glass-line" d="M122 106h10q16 2 12 18t-10 16"/><path class="glass" d="M78 94h44l14 52q3 14-12 14H76q-15 0-12-14z"/>
    <path class="coffee" d="M73 128h54l5 19q2 9-9 9H77q-11 0-9-9zM100 104q7 11 0 12-7-1 0-12z"/>
    <path class="cream" d="M62 38h76l-6 12H68z"/><path d="M60 47h80l-26 42H86z"/>
    <rect class="dark" x="68" y="87" width="64" height="8" rx="4"/><path class="shine" d="M78 57l13 22"/>`,
  butter: `
    <circle class="dark" cx="100" cy="86" r="9"/><path d="M46 148v-30q0-24 24-24h60q24 0 24 24v30z"/>
    <rect class="dark" x="42" y="142" width="116" height="7" rx="3"/>
    <rect class="wood" x="28" y="148" width="144" height="12" rx="6"/><path class="shine" d="M59 132v-13q0-12 12-12"/>`,
  mortar: `
    <path class="wood" d="M90 108l46-56c8-8 20 2 13 11l-35 53z"/><path class="dark" d="M74 146h52l6 14H68z"/>
    <path d="M48 102h104q-2 49-42 49H90q-40 0-42-49z"/><rect class="dark" x="44" y="98" width="112" height="8" rx="4"/>
    <path class="shine" d="M63 116q4 16 16 22"/>`,
};

export function drawing(name) {
  const template = document.createElement("template");
  template.innerHTML = `<svg class="drawing" viewBox="0 0 200 200" aria-hidden="true">
    <ellipse class="shadow" cx="100" cy="161" rx="66" ry="5"/>${DRAWINGS[name]}</svg>`;
  return template.content.firstChild;
}
