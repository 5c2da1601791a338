"""The only code that imports torch. It turns prompts into measurements and knows no store."""
