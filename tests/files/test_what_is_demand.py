import pytest

from restock.contract.errors import InputError
from restock.contract.events import Return, Sale
from tests.files.helpers import daily, events, rejected, said, sold, table


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("Status", "Done", "Draft"),
        ("State", "Sales Order", "Quotation Sent"),
        ("Order Status", "wc-completed", "wc-cancelled"),
        ("Payment Status", "partially_refunded", "refunded"),
        ("Financial Status", "pending", "expired"),
        ("Status", "Shipped", "Shipped - Returned to Seller"),
        ("Return Status", "Not Returned", "Returned"),
        ("Transaction Type", "Invoice", "Estimate"),
        ("Type", "Sale", "Purchase"),
        ("Void?", "false", "true"),
        ("Cancelled at", "", "2026-01-09"),
    ],
)
def test_orders_that_came_to_nothing_are_left_out_and_counted(read, column, good, bad):
    history = read(table(f"date,sku,qty,{column}", f"{{}},A,2,{good}", f"{{}},A,20,{bad}"))
    assert (sold(history), rejected(history)) == ({"A": 6}, [])
    assert "left out 3 row(s) that are not sales" in said(history)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("Warranty Status", "Expired"),
        ("Customer Type", "Return"),
        ("Payment Type", "Gift Card"),
        ("Order Type", "Delivery"),
        ("Type", "Purchase"),
        ("Product Type", "Draft"),
        ("Category", "Shipping supplies"),
    ],
)
def test_the_same_words_about_something_else_change_nothing(read, column, value):
    assert sold(read(table(f"date,sku,qty,{column}", f"{{}},A,2,{value}"))) == {"A": 6}


@pytest.mark.parametrize("refund", ["1,Return", "-1,Refund", "-1,Refunded", "1,Credit Note"])
def test_a_row_that_is_itself_the_refund_is_a_return(read, refund):
    history = read(table("date,sku,qty,type", "{},A,1,Sale", "{},A,2,Sale", f"{{}},A,{refund}"))
    assert (sold(history), len(events(history, Return))) == ({"A": 6}, 3)


def test_charges_are_not_goods_but_goods_with_such_words_are(read):
    charges = ["Tip", "Gift Card - $25", "POSTAGE", "Next Day Carriage", "Shipping & Handling", "Bank Charges"]
    goods = ["Beef tips", "Carriage clock", "Gift card holder", "Postage scale", "Service kit", "Coffee"]
    history = read(table("date,item,qty", *(f"{{}},{name},1" for name in charges + goods)))
    assert sold(history) == dict.fromkeys(goods, 3)
    assert "left out 18 row(s) that are not goods" in said(history)


def test_an_sku_is_judged_by_its_usual_name(read):
    rows = "{},TIP,Soldering tip,1", "{},TIP,Soldering tip,1", "{},TIP,discount,1", "{},P1,Postage,1", "{},P1,,1"
    assert sold(read(table("date,sku,description,qty", *rows))) == {"TIP": 9}


@pytest.mark.parametrize("column", ["Item Type", "Product Type", "Type", "Category"])
def test_a_service_is_known_by_its_type(read, column):
    assert sold(read(table(f"date,item,qty,{column}", "{},Comb,1,Goods", "{},Haircut,1,Service"))) == {"Comb": 3}


def test_the_user_has_the_last_word(read):
    text = table("date,item,qty,status", "{},Gift card,1,ok", "{},Pen,1,Draft", "{},Pen,5,Lost", "{},Ink,1,ok")
    assert sold(read(text, keep=["gift card", "draft"], leave_out=["lost", "Ink"])) == {"Gift card": 3, "Pen": 3}
    assert sold(read(text, columns={"status": ""})) == {"Pen": 18, "Ink": 3}


def test_a_file_of_drafts_alone_says_so(read):
    with pytest.raises(InputError, match=r"no sales to use.*3 'Draft'"):
        read(table("date,sku,qty,status", "{},A,1,Draft"))


def till(*rows, header="date,sku,qty", days=10):
    return table(header, *rows, days=days)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (till("{},A,10"), till("{},A,6")),
        (till("{} 10:00,A,10"), till("{} 10:00,A,6")),
        (till("{} 10:00,A,8"), till("{} 11:00,A,8")),
        (till("{},A,8,1", header="date,sku,qty,register"), till("{},A,8,2", header="date,sku,qty,register")),
        (till("{},A,8,x{}", header="date,sku,qty,receipt"), till("{},A,8,y{}", header="date,sku,qty,receipt")),
    ],
)
def test_two_tills_of_one_shop_add_up(read, one, other):
    history = read(one, other)
    assert (sold(history), rejected(history)) == ({"A": 160}, [])
    assert len({sale.id for sale in events(history, Sale)}) == 20


def test_a_tills_re_export_counts_once_beside_another_till(read):
    assert sold(read(till("{},A,10", days=7), till("{},A,6"), till("{},A,10"))) == {"A": 160}


def test_a_re_export_with_a_correction_replaces_the_first(read):
    history = read(daily(10), daily(12).replace("01-07,A,5", "01-07,A,4"))
    assert (sold(history), [line for line, _ in rejected(history)]) == ({"A": 59}, [4])


def test_files_that_half_agree_stop_the_run_until_told(read):
    one, other = till("{},A,10", "{},B,1"), till("{},A,6", "{},B,1")
    with pytest.raises(InputError, match=r"agree in 10 of 20 rows.*--overlap add.*--overlap replace"):
        read(one, other)
    assert sold(read(one, other, overlap="add")) == {"A": 160, "B": 20}
    assert sold(read(one, other, overlap="replace")) == {"A": 60, "B": 10}


def test_the_same_sales_by_day_and_by_line_are_refused(read):
    with pytest.raises(InputError, match="by the day and by the line"):
        read(till("{},A,3"), till("{} 10:00,A,1", "{} 11:00,A,2"))


def test_a_named_till_has_ids_of_its_own(read):
    assert [events(read(daily(1), till=name), Sale)[0].id for name in (None, "bar")] == [
        "2026-01-05#1",
        "bar#2026-01-05#1",
    ]
