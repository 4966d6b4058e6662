"""From scores files, photos, histories and truth files to one labelled sample."""
