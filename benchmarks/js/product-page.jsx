import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

const money = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

function Head({ product }) {
  const data = {
    "@context": "https://schema.org",
    "@type": "Product",
    name: product.name,
    sku: product.sku,
    offers: { "@type": "Offer", price: product.price, priceCurrency: "USD", availability: "InStock" },
  };
  return (
    <>
      <title>{product.name}</title>
      <meta name="description" content={product.description} />
      <link rel="canonical" href={location.href} />
      <script type="application/ld+json" dangerouslySetInnerHTML={{ __html: JSON.stringify(data) }} />
    </>
  );
}

function Related({ id, name, price }) {
  return (
    <li>
      <a href={`/product/${id}`}>{name}</a> <span>{money.format(price)}</span>
    </li>
  );
}

function Review({ author, stars, text }) {
  return (
    <article>
      <h3>{author}</h3>
      <span aria-label={`${stars} of 5`}>{"*".repeat(stars)}</span>
      <p>{text}</p>
    </article>
  );
}

function ProductPage({ id }) {
  const [product, setProduct] = useState(null);
  useEffect(() => {
    fetch(`/api/products/${id}`)
      .then((reply) => reply.json())
      .then(setProduct);
  }, [id]);
  if (!product) return <p>Loading…</p>;
  return (
    <main>
      <Head product={product} />
      <h1>{product.name}</h1>
      <p className="price">{money.format(product.price)}</p>
      <p>{product.description}</p>
      <button>Add to basket</button>
      <h2>Related products</h2>
      <ul>{product.related.map((other) => <Related key={other.id} {...other} />)}</ul>
      <h2>Reviews</h2>
      {product.reviews.map((review, index) => <Review key={index} {...review} />)}
    </main>
  );
}

createRoot(document.getElementById("root")).render(<ProductPage id={location.pathname.split("/").pop()} />);
