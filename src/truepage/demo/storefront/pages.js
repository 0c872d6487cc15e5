// Each page returns its content and what the head should say about it.

import { drawing } from "./drawings.js";
import { h } from "./elements.js";
import { PROMISE } from "./release.js";
import { productData } from "./structured-data.js";

export const SHOP = "Fernhollow";
const HOME = { title: "Home", url: "/" };

const glaze = (variant) => `glaze-${variant.colour.toLowerCase()}`;
const money = (variant) => `$${variant.price}`;
const inStock = (variant) => variant.availability === "InStock";
const link = ({ title, url }) =>
  h("a", { href: url, ...(url === location.pathname && { "aria-current": "page" }) }, title);
const picture = (product) => h("div", { class: `picture ${glaze(product)}` }, drawing(product.drawing));
const crumbs = (trail) => h("nav", { class: "crumbs", "aria-label": "Breadcrumb" }, trail.map(link));

const card = (shown, caption) =>
  h("a", { class: "card", href: shown.url }, picture(shown), h("h3", {}, shown.title), " ", h("p", {}, caption));
const productCards = (products) => h("div", { class: "cards" }, products.map((one) => card(one, money(one))));

function shelfCards({ categories }) {
  const all = { title: "The whole range", url: "/", blurb: "Everything that we make.", drawing: "mug", colour: "Ochre" };
  return h("div", { class: "cards" }, [...categories, all].map((shelf) => card(shelf, shelf.blurb)));
}

export function frame(content, { categories }) {
  return [
    h("header", {},
      h("a", { class: "brand", href: "/" }, SHOP),
      h("nav", { "aria-label": "Categories" }, categories.map(link))),
    h("main", {}, content),
    h("footer", {}, `${PROMISE} ${SHOP} is the invented shop of the truepage demo. A script drew everything on this page.`),
  ];
}

export function homePage(catalogue) {
  const description = "Twelve things for the kitchen, in six glazes, made to be used every day.";
  const shelf = catalogue.products.slice(0, 3).map((product) =>
    h("div", { class: glaze(product) }, drawing(product.drawing)));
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

export function categoryPage(category, { products }) {
  return {
    title: category.title,
    description: category.blurb,
    canonical: category.url,
    content: [
      crumbs([HOME, category]),
      h("h1", {}, category.title),
      h("p", { class: "lead" }, category.blurb),
      productCards(products),
    ],
  };
}

export function productPage(product, menu) {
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
          h("p", { class: "terms" }, `Repairs for ten years. Viewed ${product.views} times.`))),
      h("h2", {}, "More from the shop"),
      shelfCards(menu),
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
