"""Fine-tunes a challenger on stored feedback, and promotes it if it passes the gate."""
