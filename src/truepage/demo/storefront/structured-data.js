const absolute = (path) => new URL(path, location.origin).href;

export function productData(product, brand, trail) {
  return {
    "@context": "https://schema.org",
    "@graph": [
      {
        "@type": "Product",
        name: product.title,
        description: product.description,
        url: absolute(product.url),
        brand: { "@type": "Brand", name: brand },
        offers: product.variants.map(({ sku, price, availability }) => ({
          "@type": "Offer",
          sku,
          price,
          priceCurrency: "USD",
          availability: `https://schema.org/${availability}`,
        })),
      },
      {
        "@type": "BreadcrumbList",
        itemListElement: trail.map(({ title, url }, index) => ({
          "@type": "ListItem",
          position: index + 1,
          name: title,
          item: absolute(url),
        })),
      },
    ],
  };
}
