from datetime import date, timedelta

from restock.engine.calendar import to_datetime


def events(history, kind=object):
    return [event for batch in history.batches() for event in batch.events if isinstance(event, kind)]


def arrivals(history):
    """Each event's type and arrival, in order."""
    return [
        (type(event).__name__, to_datetime(arrival).replace(tzinfo=None).isoformat())
        for batch in history.batches()
        for event, arrival in zip(batch.events, batch.arrivals, strict=True)
    ]


def rejected(history):
    return sorted((rejection.line, rejection.cause) for rejection in history.reading.rejected)


def daily(days, start=date(2026, 1, 5), skus="A", step=1, quantity=5, header="date,sku,quantity\n"):
    """Rows from a Monday."""
    return header + "".join(f"{start + timedelta(n * step)},{sku},{quantity}\n" for n in range(days) for sku in skus)


def sold(history):
    """Units by SKU, less returns."""
    return dict(history.actuals().select("sku", "quantity").group_by("sku").sum().rows())


def said(history):
    return " ".join(history.reading.notes + history.reading.warnings)


def table(header, *rows, days=3):
    """The rows again on each of several days, from a Monday. `{}` is the date."""
    start = date(2026, 1, 5)
    return (
        "\n".join([header, *(row.replace("{}", str(start + timedelta(n))) for n in range(days) for row in rows)]) + "\n"
    )
