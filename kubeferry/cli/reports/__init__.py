"""What the explaining verbs read and print. A verb imports its report only when it runs."""
