"""How codes and their side information become bytes."""
