"""The main window's frame: menus, toolbar, messages, and opening and saving."""
