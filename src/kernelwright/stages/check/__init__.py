"""Stages that check commits."""
