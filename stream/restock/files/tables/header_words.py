"""What the words of a header mean. `Order Reference/Date` is about an order, a code and a date."""

import re
from functools import lru_cache

from restock.files.tables.cells import without_accents

_WORDS = {
    "date": "date dt datum fecha dato datetime timestamp tarih tanggal",
    "day": "day days jour dia tag daily",
    "week": "week weeks wk wks weekly kw woche semaine semana",
    "month": "month months monthly monat mois mes",
    "year": "year yr jahr annee ano",
    "time": "time hora heure zeit uhrzeit",
    "calendar": "hour hours minute weekday weekend quarter qtr dow holiday season",
    "sku": "sku skus",
    "item": "item items product products prod article artikel produit producto produto prodotto articulo articolo "
    "part material goods merchandise variant lineitem menu",
    "code": "code id identifier no nr num nbr number ref reference key cd codigo nummer numero # internal "
    "barcode upc ean gtin",
    "name": "name description desc descr title detail details designation libelle bezeichnung nombre nom descripcion",
    "category": "category categories cat group class family department dept kategorie categorie categoria",
    "type": "type kind itemization",
    "status": "status state statut etat estado",
    "location": "location store shop branch outlet warehouse site filiale magasin tienda sucursal loja",
    "till": "till register terminal device pos kasse caisse",
    "quantity": "quantity quantities qty qnty qt menge anzahl stuck quantite qte cantidad unidades quantidade qtd "
    "qtde quantita qta aantal antal pieces pcs units count",
    "unit": "unit each unitario unitaire einzel",
    "sold": "sold demand verkauft vendu vendue vendida vendidas absatz",
    "sale": "sale sales sell selling retail verkauf verkaufs vente venta venda",
    "order": "order orders ordered invoice transaction trans txn receipt ticket bill document doc purchase purchased "
    "po commande pedido bestell",
    "line": "line lines",
    "price": "price prices preis prix precio preco prezzo prijs",
    "amount": "amount amt revenue value money turnover umsatz montant importe valor subtotal",
    "total": "total totals sum gesamt",
    "net": "net gross",
    "cost": "cost costs cogs",
    "currency": "usd eur gbp dollars euros $ € £",
    "promo": "promo promotion onpromotion",
    "flag": "flag is",
    "stock": "stock inventory bestand lager existencias balance",
    "hand": "hand soh qoh",
    "available": "available avail free",
    "current": "current closing ending actual physical level counted default standard average avg",
    "lead": "lead",
    "supplier": "supplier vendor lieferant fournisseur proveedor",
    "pack": "pack case carton",
    "size": "size multiple",
    "minimum": "min minimum moq",
    "payment": "payment financial",
    "delivery": "ship shipping shipped delivery delivered fulfillment fulfilment fulfilled courier",
    "due": "due expected eta arrival promised",
    "expiry": "expiry expiration expires exp",
    "cancelled": "cancel cancelled canceled cancellation void voided deleted",
    "returned": "return returns returned refund refunds refunded",
    "person": "customer client member user buyer cashier employee staff salesperson seller rep agent kunde cliente "
    "salesman operator waiter driver manager contact first last full "
    "email phone birth age gender card account company billing",
    "other": "slot coil row index rank rating zip postal postcode city country region address lat latitude longitude "
    "discount tax vat profit margin fee weight volume liters litres gallons temperature rain percent pct % rate "
    "forecast target budget max maximum safety reorder opening reserved committed unavailable incoming damaged waste "
    "update updated modified note notes comment channel method brand bin lot batch measure uom currency new unnamed",
    "filler": "of the per on in at by de des du la del for to use",
}
_MEANING = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|[#%$€£]")
_ENDINGS = ("date", "datum", "qty", "quantity", "menge", "price", "preis", "name", "code", "nummer")
"""They keep their meaning after any word, as in `TRXDATE`."""
UNKNOWN = "?"


@lru_cache(maxsize=4096)
def meanings(header: str) -> frozenset[str]:
    """The meanings of a header's words, with `UNKNOWN` for any that is not listed.

    Digits and small words are skipped.
    """
    words = _WORD.findall(without_accents(header))
    return frozenset(meaning for word in words for meaning in _of_word(word.lower())) - {"filler"}


def _of_word(word: str) -> tuple[str, ...]:
    """The meanings of one word, which may be two run together: `QUANTITYORDERED`, `Artikelnummer`."""
    if word in _MEANING:
        return (_MEANING[word],)
    for cut in range(2, len(word) - 1):
        if word[:cut] in _MEANING and word[cut:] in _MEANING:
            return _MEANING[word[:cut]], _MEANING[word[cut:]]
    if ending := next(filter(word.endswith, _ENDINGS), None):
        return _MEANING[ending], *_of_word(word.removesuffix(ending))
    return (UNKNOWN,) if len(word) > 1 else ()
