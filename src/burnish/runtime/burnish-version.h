#line 1 "<burnish 0.2.0>"
