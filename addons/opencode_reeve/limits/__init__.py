"""Budgets, and the estimates of cost that they need."""
