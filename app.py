"""The dashboard's navigation. Start it with `depthcal`, or `streamlit run app.py`."""

import streamlit as st

from depthcal.dashboard import cache, frame, server, warming

# Section -> (file in pages/, title, icon).
PAGES = {
    "": [("home", "Home", "home")],
    "Explore": [
        ("overview", "Overview", "table_chart"),
        ("reliability", "Reliability", "show_chart"),
        ("layers", "Layers", "layers"),
        ("flips", "Flips", "swap_vert"),
        ("answers", "Short answers", "short_text"),
        ("thinking", "Thinking", "psychology"),
        ("compare", "Compare runs", "compare_arrows"),
    ],
    "Calibrate": [("methods", "Methods", "tune"), ("abstention", "Abstention", "front_hand")],
    "Measure": [("ask", "Ask", "chat"), ("runs", "Runs", "play_circle")],
    "Understand": [("learn", "Learn", "school"), ("paper", "The paper", "article")],
}


def main() -> None:
    """Draw the navigation and the chosen page."""
    st.set_page_config(page_title="depthcal", page_icon=frame.ICON, layout="wide")
    hidden = {"runs"} if cache.read_only() else set()
    pages = {
        section: [
            st.Page(f"pages/{name}.py", title=title, icon=f":material/{icon}:", default=name == "home")
            for name, title, icon in entries
            if name not in hidden
        ]
        for section, entries in PAGES.items()
    }
    selected = st.navigation(pages, position="top")
    if selected.url_path:  # Home has none, and does this after its first picture
        warming.import_what_pages_need()
    frame.page(selected.title, selected.run)


# As an App, so that a cold deep link goes through `main` too.
app = st.App(main, lifespan=server.lifespan, middleware=server.MIDDLEWARE)
