"""Stage 2: from scores of class against component to an assignment."""
