"""Lists what the words in a name suggest. Names never make a mapping; they break ties and rule out coincidences."""

from truepage.checking.inputs.reads import any_of
from truepage.checking.inputs.reads import words as words

OTHER_PRODUCTS = any_of(
    "related recommended recommendation recommendations recommend recs similar upsell upsells crosssell crosssells "
    "also recent recently accessories suggested suggestions trending bestsellers next previous prev"
)
IDENTIFIER = any_of("id ids uid uuid pk index position")
SETTING = any_of("config settings default site store shop per size limit max min best worst scale version")
VOLATILE = any_of(
    "time timestamp ts now at updated generated served views viewers viewing watching watchers visits visitors hits "
    "counter request trace nonce token session"
)
PRICE = any_of("price prices pricing amount cost cents preis prix precio prezzo")
PAID = any_of("current final sale selling actual effective now offer special")
REDUCED = any_of("sale special offer promo promotion promotional discount discounted reduced")
NOT_PAID = any_of(
    "list regular was compare msrp rrp original base old previous retail strike max maximum wholesale member "
    "shipping delivery fee saving savings"
)
STOCK = any_of("availability available stock instock sold soldout orderable purchasable buyable salable saleable")
STATE = any_of("status state")
QUANTITY = any_of("stock inventory quantity qty")
ON_HAND = QUANTITY | any_of(
    "stocks inventories quantities instock available availability left remaining hand onhand ats"
)
SCARCITY = any_of("low few last limited scarce level left remaining message label text badge")
VARIANT = any_of("sku id code key size name title")
RATING = any_of("rating ratings review reviews stars score votes")
COUNT = any_of("count total number num votes reviews ratings")

OF_FACT = {
    "canonical": any_of("canonical url path href link permalink"),
    "title": any_of("title seo meta"),
    "metaDescription": any_of("description seo meta"),
    "h1": any_of("name title heading"),
    "breadcrumbs": any_of("breadcrumb breadcrumbs crumbs trail categories"),
    "product.name": any_of("name title"),
    "product.brand": any_of("brand vendor manufacturer maker"),
    "product.image": any_of("image images photo picture media"),
    "product.rating.value": RATING,
    "product.rating.count": RATING,
}
