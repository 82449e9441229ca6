"""One figure a file. Each is drawn, and saved, inside `style.house_style`."""
