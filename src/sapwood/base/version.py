"""The version of Sapwood."""

VERSION = "0.1.0"
