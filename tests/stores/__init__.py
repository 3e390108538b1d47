"""Tests against object stores on the loopback interface."""
