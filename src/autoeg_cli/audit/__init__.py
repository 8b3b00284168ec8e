"""`autoeg audit`: do grafts keep their promises?"""
