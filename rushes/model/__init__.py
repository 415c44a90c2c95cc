"""Typed contracts shared by every part of Rushes."""
