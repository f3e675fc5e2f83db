"""A workspace: its folders, its sources and its DVC graph."""
