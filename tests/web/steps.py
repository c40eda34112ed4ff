"""What a planner does, and sees, in a browser."""

from playwright.sync_api import expect


def names(page):
    return page.locator("form.offer .what a")


def said(page):
    return page.get_by_role("status")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go_ahead(page, question):
    expect(page.get_by_role("dialog")).to_contain_text(question)
    click(page, "Go ahead")


def go_back(page, question):
    expect(page.get_by_role("dialog")).to_contain_text(question)
    click(page, "Go back")
    idle(page)


def idle(page):
    expect(page.locator("[aria-busy]")).to_have_count(0)


def fill(within, fields):
    for label, value in fields.items():
        within.get_by_label(label).fill(str(value))


def save(page, form, fields):
    idle(page)
    fill(page.locator(f"#{form}"), fields)
    page.locator(f"#{form} button").click()


def undo(page):
    """The action that the page has just reported."""
    idle(page)
    page.locator("#said").get_by_role("button", name="Undo").click()
    expect(said(page)).to_contain_text("Undone: ")
    idle(page)


def freeze(page):
    """It hears of nothing more, like a tab that nobody is looking at."""
    page.route(page.url, lambda route: route.abort())


def tab_to(page, label):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent") == label:
            return
    raise AssertionError(f"Tab does not reach {label}")
