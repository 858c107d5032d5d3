"""Carved tails: pointer fields that lead to regions behind their own struct."""
