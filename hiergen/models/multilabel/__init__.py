"""H-SVM, B-SVM and H-RLS, after Cesa-Bianchi, Gentile and Zaniboni."""
