"""Reads tables of images and reports into studies, and splits them by patient."""
