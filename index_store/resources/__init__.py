"""What a store holds, one module a kind: each reads its own, and changes it through the writer."""
