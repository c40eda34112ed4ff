import pytest

from restock.contract.errors import InputError
from restock.contract.events import Count, Item, Sale
from restock.files.inspection import inspect_file
from restock.files.sources import Sources
from tests.files.helpers import daily, events, said, sold, table


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Order Reference/Date,Order Lines/Product,Order Lines/Quantity,Product Price", "{},Tea,2,1.5"),
        ("ORDERDATE,PRODUCTCODE,QUANTITYORDERED,PRICEEACH,ORDERLINENUMBER,SALES", "{},Tea,2,1.5,7,3"),
        ("Ship Date,TransDate,Product,RCoil,RPrice,RQty,MQty", "2026-03-01,{},Tea,148,1.5,2,2"),
        ("Day,Posted,description,Bottles Sold,Volume Sold (Liters),Price per Unit", "Monday,{},Tea,2,9,1.5"),
        ("transaction_date,transaction_qty,sales,product_detail,customer_name", "{},2,3,Tea,Ann"),
        ("date,flavour,Units,No. sold,Total Price", "{},Tea,each,2,3"),
        ("Verkaufsdatum,Artikelbezeichnung,Stück,Einzelpreis", "{},Tea,2,1.5"),
        ("date,cash_type,drink_name,qty,Unit Selling Price (EUR/kg)", "{},visa,Tea,2,1.5"),
        ("date,Product Category,Gender,qty,price", "{},Tea,F,2,1.5"),
        ("date,SKU,Item,Qty,Price", "{},,Tea,2,1.5"),
    ],
)
def test_columns_are_found_by_their_words_and_their_cells(read, header, row):
    sales = events(read(table(header, row)), Sale)
    assert [(sale.time, sale.sku, sale.quantity, sale.price) for sale in sales] == [
        (f"2026-01-0{day}", "Tea", 2, 1.5) for day in (5, 6, 7)
    ]


def test_a_word_in_passing_does_not_make_a_field(read):
    history = read(table("date,sku,qty,Customer Location,Store Type,Cost Price,Qty Returned", "{},A,2,Leeds,Big,1,1"))
    assert {(sale.location, sale.quantity, sale.price) for sale in events(history, Sale)} == {("main", 2, None)}


def test_all_that_is_missing_is_reported_at_once(read):
    with pytest.raises(InputError, match="no date column and no sku column and no quantity column"):
        read("customer,region\nAnn,North\n")


def test_columns_that_fit_alike_are_offered_and_not_guessed(read):
    text = table("date,colour,flavour,Shelf Qty,Van Qty", "{},Red,Tea,2,3", "{},Tan,Tea,2,1")
    with pytest.raises(InputError, match=r'sku=colour or --column sku=flavour.*"quantity=Shelf Qty" or .*Van Qty'):
        read(text)
    assert sold(read(text, columns={"sku": "flavour", "quantity": "Van Qty"})) == {"Tea": 12}


def test_a_member_number_is_no_quantity(read):
    assert sold(read(table("Member_number,Date,itemDescription", "3551,{},bread", "12,{},bread"))) == {"bread": 6}


def test_a_column_of_large_labels_is_never_suggested_as_the_quantity(read):
    with pytest.raises(InputError, match=r"Add --column quantity=Stk \(or") as refusal:
        read(table("date,item,Fach,Stk", "{},Tea,148,1", "{},Tea,123,2"))
    assert "quantity=Fach" not in str(refusal.value)


def test_a_bare_amount_in_whole_numbers_may_be_units(read):
    with pytest.raises(InputError, match="--column quantity=Amount"):
        read(table("date,item,Amount", "{},Tea,4", "{},Tea,2"))


def test_a_customers_name_does_not_become_an_items(read):
    assert events(read(table("date,Name,Email,sku,qty", "{},Ann Lee,ann@example.com,A,1")), Item) == []


def test_the_other_files_find_their_columns_so_too(read):
    history = read(
        daily(3),
        stock="Item Ref,Min Stock,Stock Value,Closing Stock\nA,1,90,9\n",
        items="Product Ref,Default Vendor Name,Avg Unit Cost,Lead time (weeks),shelf life\nA,Mill,4,2,10 days\n",
    )
    assert events(history, Count)[0].on_hand == 9
    assert events(history, Item) == [Item(sku="A", supplier="Mill", unit_cost=4, lead_time_days=14, shelf_life_days=10)]


def test_a_choice_of_column_can_be_for_one_kind_of_file(read):
    history = read(daily(3), stock="sku,warehouse,on_hand\nA,x,4\nA,y,5\n", columns={"stock.location": ""})
    assert [(count.location, count.on_hand) for count in events(history, Count)] == [("main", 9)]


def test_the_choices_can_be_inspected_and_corrected(tmp_path):
    (path := tmp_path / "sales.csv").write_text(table("Order Date,Product,Stk", "{},Tea,2"))
    found = inspect_file(path, "sales")
    assert (found.chosen, found.samples["Stk"]) == ({"date": "Order Date", "sku": "Product"}, ["2", "2", "2"])
    assert "quantity=Stk" in found.problem
    corrected = inspect_file(path, "sales", Sources([], columns={"sales.quantity": "Stk"}))
    assert (corrected.chosen["quantity"], corrected.problem) == ("Stk", None)


def test_the_summary_says_what_was_chosen(read):
    assert "date from 'Order Dt', sku from 'Item Ref'" in said(read(table("Order Dt,Item Ref,quantity", "{},A,1")))
