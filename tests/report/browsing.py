"""Looks at a page that Playwright has open."""

UNDRAWN = "figure:not([hidden]) .chart:not([data-drawn])"
CLOUD = "#overview [data-when*=colour]:not([hidden]) .chart"


def draw_all(page):
    height = page.evaluate("document.documentElement.scrollHeight")
    page.set_viewport_size(page.viewport_size | {"height": height + 1000})
    page.wait_for_selector(UNDRAWN, state="detached")


def hover_text(page, point):
    """The mouse is moved, since Plotly's overlay takes the events that are meant for a point."""
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator(".hovertext").last.text_content()


def traces_of(page, chart=CLOUD):
    """Those that are not hidden."""
    return page.locator(f"{chart}[data-drawn]").evaluate(
        """plot => plot.data.filter(trace => trace.visible !== false).map(
            ({x, y, name, text}) => ({x: [...x], y: [...y], name, text}))"""
    )
