// Each page returns its content and what the head should say about it.

import { drawing } from "./drawings.js";
import { h } from "./elements.js";
import { productData } from "./structured-data.js";

export const SHOP = "Fernhollow";
const HOME = { title: "Home", url: "/" };

const glaze = (variant) => `glaze-${variant.colour.toLowerCase()}`;
const money = (variant) => `$${variant.price}`;
const inStock = (variant) => variant.availability === "InStock";
const link = ({ title, url }) =>
  h("a", { href: url, ...(url === location.pathname && { "aria-current": "page" }) }, title);
const within = (category, { products }) => products.filter((product) => product.category.url === category.url);
const picture = (product) => h("div", { class: `picture ${glaze(product.variants[0])}` }, drawing(product.drawing));
const crumbs = (trail) => h("nav", { class: "crumbs", "aria-label": "Breadcrumb" }, trail.map(link));

const card = ({ title, url }, pictured, caption) =>
  h("a", { class: "card", href: url }, picture(pictured), h("h3", {}, title), " ", h("p", {}, caption));

// No prices, so that a price is on one page only. The listings' probe rules watch these names and links.
const productCards = (products) =>
  h("div", { class: "cards" }, products.map((product) => card(product, product, `${product.variants.length} colours`)));

// Names no product, so that a product page shows nothing that its own probe call doesn't return.
function shelfCards(catalogue) {
  const shelves = [
    ...catalogue.categories.map((category) => [category, within(category, catalogue)]),
    [{ title: "The whole range", url: "/" }, catalogue.products.slice(0, 3)],
  ];
  const caption = ({ blurb }) => blurb ?? "Everything that we make.";
  return h("div", { class: "cards" }, shelves.map(([shelf, products]) => card(shelf, products.at(-1), caption(shelf))));
}

export function frame(content, { categories }) {
  return [
    h("header", {},
      h("a", { class: "brand", href: "/" }, SHOP),
      h("nav", { "aria-label": "Categories" }, categories.map(link))),
    h("main", {}, content),
    h("footer", {}, `${SHOP} is the invented shop of the truepage demo. A script drew everything on this page.`),
  ];
}

export function homePage(catalogue) {
  const description = "Twelve things for the kitchen, in six glazes, made to be used every day.";
  const shelf = catalogue.products.slice(0, 3).map((product) =>
    h("div", { class: glaze(product.variants[0]) }, drawing(product.drawing)));
  return {
    title: "Kitchen goods that last",
    description,
    canonical: "/",
    content: [
      h("section", { class: "hero" },
        h("div", {},
          h("h1", {}, "Kitchen goods that last"),
          h("p", {}, description),
          h("a", { class: "button", href: catalogue.products[0].url }, "Start with the kettle")),
        h("div", { class: "shelf" }, shelf)),
      h("h2", {}, "The whole range"),
      productCards(catalogue.products),
    ],
  };
}

export function categoryPage(category, catalogue) {
  return {
    title: category.title,
    description: category.blurb,
    canonical: category.url,
    content: [
      crumbs([HOME, category]),
      h("h1", {}, category.title),
      h("p", { class: "lead" }, category.blurb),
      productCards(within(category, catalogue)),
    ],
  };
}

export function productPage(product, catalogue) {
  const trail = [HOME, product.category, product];
  const shown = picture(product);
  const price = h("p", { class: "price" }, money(product.variants[0]));
  const choice = (variant, index) => {
    const radio = h("input", { type: "radio", name: "colour", value: variant.sku, ...(index === 0 && { checked: "" }) });
    radio.addEventListener("change", () => {
      shown.className = `picture ${glaze(variant)}`;
      price.textContent = money(variant);
    });
    return h("label", { class: glaze(variant) },
      radio, variant.colour, " ",
      h("span", { class: inStock(variant) ? "in-stock" : "sold-out" }, inStock(variant) ? "In stock" : "Sold out"));
  };
  return {
    title: product.title,
    description: product.description,
    canonical: product.url,
    structuredData: productData(product, SHOP, trail),
    content: [
      crumbs(trail),
      h("article", { class: "product" },
        shown,
        h("div", {},
          h("h1", {}, product.title),
          price,
          h("p", { class: "lead" }, product.description),
          h("fieldset", {}, h("legend", {}, "Colour"), product.variants.map(choice)),
          h("p", { class: "terms" }, "Free delivery, and repairs for ten years."))),
      h("h2", {}, "More from the shop"),
      shelfCards(catalogue),
    ],
  };
}

export function missingPage() {
  return {
    title: "Not found",
    status: 404,
    content: h("section", { class: "missing glaze-clay" },
      drawing("butter"),
      h("h1", {}, "Nothing on this shelf"),
      h("p", { class: "lead" }, "We don't have a page at this address."),
      h("a", { class: "button", href: "/" }, "See the whole range")),
  };
}
