"""What only `import` does: `pairing` finds each annotation's image, and `placing` finds its vertebrae."""
