"""Laying out what results say, as text or as a page, and the style that their figures share."""
