"""Gives the placeholder its version: Tether's, or the one that TETHER_STANDS_FOR names."""

import os

from setuptools import setup

setup(version=f"{os.getenv('TETHER_STANDS_FOR', '').strip() or '0.1.16'}+tether")
