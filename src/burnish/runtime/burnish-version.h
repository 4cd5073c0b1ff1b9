#line 1 "<burnish 0.3.0>"
